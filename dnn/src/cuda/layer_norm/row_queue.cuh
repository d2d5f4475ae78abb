#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/layer_norm/stage.cuh"
#include "cuda/prefetch.cuh"

namespace rondo::cuda::row_norm {

/// What a kernel reads of each row. The last matrix, a residual or dsum, may be null, and so may the mean.
template <class T, int kLeastMatrices, int kStatistics>
struct Sources {
    const T* matrices[kLeastMatrices + 1];
    std::array<const RealFor<T>*, kStatistics> statistics;
};

/// Copies a thread's columns of its next few rows into shared memory, so that memory stays busy during the
/// sums and rows cost no registers. A thread reads only what it copied itself, and so needs no barrier.
template <class Owned, int kLeastInputs, int kStatistics>
class RowQueue {
    using T = typename Owned::T;

public:
    using Row = Stage<Owned, kStatistics == 0 ? 0 : 1>;
    using Inputs = Sources<T, kLeastInputs, kStatistics>;

    __device__ RowQueue(const Rows& rows, const Seat<Owned::kForm>& seat, const Owned& columns,
                        const Inputs& inputs)
        : m_rows(rows),
          m_seat(seat),
          m_columns(columns),
          m_inputs(inputs),
          m_front(
              kept<uint32_t>(__cvta_generic_to_shared(shared_memory()) +
                             (threadIdx.x / kWarpSize * rows.tiling.stage_slots + rows.tiling.edge_slots) *
                                 Row::kSlotStride +
                             threadIdx.x % kWarpSize * kVectorBytes)),
          m_start(kept(seat.team * rows.width + columns.first)),
          m_unpaired_turn(kept(unpaired_turn())) {}

    /// Whether the last of the inputs is there.
    __device__ bool has_addend() const {
        return Owned::kForm == Form::GENERAL && m_rows.tiling.inputs > kLeastInputs;
    }

    /// This thread's first column in a turn's row of a matrix.
    template <class Element>
    __device__ Element* in_row(Element* matrix, int turn) const {
        return kept(matrix + offset(turn));
    }

    /// `place` counts bytes, a Tiling::stage_bytes for each stage.
    __device__ Row stage(int place) const { return {m_front + place}; }

    /// Draws the first rows into the cache.
    __device__ void warm_cache() const {
#pragma unroll 1
        for (int turn = 0; turn < min(m_seat.turns, m_rows.tiling.early_turns); ++turn) {
            for_each_input([&](int input) {
                const T* const from = in_row(m_inputs.matrices[input], turn);
                m_columns.for_each_vector([&](auto vector) {
                    if (m_columns.owns(vector)) prefetch(from + m_columns.offset(vector));
                });
            });
            for_each_statistic(turn, [](int, const auto* from) { prefetch(from); });
        }
    }

    __device__ void fill() const {
#pragma unroll 1
        for (int turn = 0; turn < m_rows.tiling.stages; ++turn)
            request(turn, stage(turn * m_rows.tiling.stage_bytes));
    }

    /// Starts to copy a turn's row, if there is one.
    __device__ void request(int turn, Row row) const {
        if (turn < m_seat.turns) {
            copy(turn, row);
            for_each_statistic(turn, [&](int index, const auto* from) { row.fetch_statistic(index, from); });
        }
        __pipeline_commit();
    }

    /// For the next row to measure.
    __device__ void wait() const {
        static_assert(kMostRowsAhead == 4);
        const int ahead = m_rows.tiling.stages - m_seat.lag - 1;
        if (ahead > 2) return ahead == 3 ? __pipeline_wait_prior(3) : __pipeline_wait_prior(4);
        __pipeline_wait_prior(2);
        if (ahead <= 1) __pipeline_wait_prior(1);
        if (ahead <= 0) __pipeline_wait_prior(0);
    }

private:
    __device__ int64_t offset(unsigned turn) const { return m_start + turn * m_rows.turn_stride; }

    /// The turn, if any, in which an edge's neighbour would lie before or after the matrix.
    __device__ int unpaired_turn() const {
        const int turn = stage(0).edge_lane() == 0 ? m_seat.turns - 1 : 0;
        const int64_t end = stage(0).edge_lane() == 0 ? m_rows.elements - 1 : 0;
        bool is_end = false;
        m_columns.for_each_edge([&](auto edge) { is_end |= offset(turn) + m_columns.offset(edge) == end; });
        return Row::kEdgeLanes > 1 && is_end ? turn : -1;
    }

    __device__ void for_each_input(auto action) const {
#pragma unroll
        for (int input = 0; input <= kLeastInputs; ++input) {
            if (input < kLeastInputs || has_addend()) action(input);
        }
    }

    __device__ void for_each_statistic(int turn, auto action) const {
#pragma unroll
        for (int index = 0; index < kStatistics; ++index) {
            if (m_inputs.statistics[index] != nullptr)
                action(index, m_inputs.statistics[index] + m_seat.row(m_rows, turn));
        }
    }

    __device__ void copy(int turn, Row row) const {
        const T* from[kLeastInputs + 1];
        for_each_input([&](int input) { from[input] = in_row(m_inputs.matrices[input], turn); });
        const auto fetch = [&](auto run) {
            for_each_input([&](int input) {
                if (m_columns.owns(run)) row.fetch(input, run, from[input] + m_columns.offset(run));
            });
        };
        const auto gather = [&](auto run) {
            for_each_input([&](int input) {
                if (m_columns.owns(run)) row.gather(input, run, from[input] + m_columns.offset(run));
            });
        };
        if (!m_seat.vectorized) return m_columns.for_each_run(gather);
        m_columns.for_each_vector(fetch);
        m_columns.for_each_edge([&](auto edge) { turn == m_unpaired_turn ? gather(edge) : fetch(edge); });
    }

    const Rows& m_rows;
    const Seat<Owned::kForm>& m_seat;
    const Owned& m_columns;
    const Inputs m_inputs;
    const uint32_t m_front;
    /// Of this thread's first column in its first row.
    const int64_t m_start;
    const int m_unpaired_turn;
};

}  // namespace rondo::cuda::row_norm
