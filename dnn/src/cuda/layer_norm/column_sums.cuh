// Writes what a block's threads summed of dweight and dbias into their group's rows.
#pragma once

#include "cuda/layer_norm/columns.cuh"

namespace rondo::cuda::row_norm {

template <class Real>
struct alignas(2 * sizeof(Real)) ColumnSum {
    Real dweight, dbias;
};

/// Gives `action` a group's row of dweight or dbias, unless that is absent.
template <class T>
__device__ void with_row(const View& view, int group, auto action) {
    if (is_narrow<T>(view)) {
        if (view) action(first_of<T>(view) + group * view.row_stride);
    } else if (view) {
        action(first_of<RealFor<T>>(view) + group * view.row_stride);
    }
}

/// The sums of one vector's columns. The gap puts neighbouring lanes in different banks of shared memory.
template <class Real, int kLanes>
struct alignas(kVectorBytes) SpacedSums {
    ColumnSum<Real> lane[kLanes];
    std::byte gap[kVectorBytes];
};

/// Adds the sums of a block's teams in their order. Takes over the queue's memory, where each team has a
/// window with a spare vector at each end for the edges.
template <class Owned>
class TeamJoin {
    using Real = typename Owned::Real;
    using Sum = ColumnSum<Real>;
    static constexpr int kLanes = Owned::kLanes;

public:
    __device__ TeamJoin(const Job<BackwardTensors>& job, const Seat<Owned::kForm>& seat)
        : m_job(job),
          m_tiling(job.rows.tiling),
          m_seat(seat),
          m_span(m_tiling.team_threads * Owned::kVectors * kLanes) {}

    __device__ void lay_out(const Owned& columns, const typename Owned::Values& dweight,
                            const typename Owned::Values& dbias) const {
        __barrier_sync_count(0, m_tiling.workers());
        columns.for_each_run([&](auto run) {
            constexpr int kSize = decltype(run)::kSize;
            struct alignas(kSize == 1 ? sizeof(Sum) : kVectorBytes) Sums {
                Sum lane[kSize];
            } sums;
#pragma unroll
            for (int i = 0; i < kSize; ++i) sums.lane[i] = {dweight[run.place() + i], dbias[run.place() + i]};
            if (columns.owns(run))
                *reinterpret_cast<Sums*>(
                    sum_at(m_seat.team_in_block, columns.in_piece + columns.offset(run))) = sums;
        });
        __barrier_sync_count(0, m_tiling.workers());
    }

    __device__ void add_up() const {
        // Where there are several pieces, a block has one team.
        const int begin = m_seat.piece == 0 ? 0 : head(0);
        const int room = m_seat.piece == m_tiling.pieces - 1 ? m_span + 2 * kLanes : head(0) + m_span;
        const int end = std::clamp<int64_t>(m_job.rows.width - start(), 0, room);
        end <= m_tiling.workers() ? add_up<1>(begin, end) : add_up<4>(begin, end);
    }

private:
    __device__ int head(int team) const {
        return Owned::head(m_job.rows, m_seat.team - m_seat.team_in_block + team);
    }
    __device__ int64_t start() const { return int64_t{m_seat.piece} * m_span; }

    /// `place` counts from the team's first vector. `vectors` more come on top.
    __device__ Sum* sum_at(int team, int place, int vectors = 0) const {
        const unsigned index = team * (m_span + 2 * kLanes) + kLanes + place;
        auto* const windows = reinterpret_cast<SpacedSums<Real, kLanes>*>(shared_memory());
        return (windows + index / kLanes)[vectors].lane + index % kLanes;
    }

    /// A thread takes `kAtOnce` columns together, a block's width apart.
    template <int kAtOnce>
    __device__ void add_up(int begin, int end) const {
        const unsigned step = m_tiling.workers();
#pragma unroll 1
        for (int column = begin + threadIdx.x; column < end; column += kAtOnce * step) {
            Sum sums[kAtOnce] = {};
#pragma unroll(8 / kAtOnce)
            for (int team = 0; team < m_tiling.teams_per_block; ++team) {
#pragma unroll
                for (int i = 0; i < kAtOnce; ++i) {
                    const Sum term =
                        *sum_at(team, column - head(team), column + i * step < end ? i * step / kLanes : 0);
                    sums[i] = {sums[i].dweight + term.dweight, sums[i].dbias + term.dbias};
                }
            }
            const auto put = [&](const View& view, Real Sum::* which) {
                with_row<typename Owned::T>(view, m_seat.group, [&]<class Stored>(Stored* row) {
#pragma unroll
                    for (int i = 0; i < kAtOnce; ++i) {
                        if (column + i * step < end)
                            (row + start())[column + i * step] = convert<Stored>(sums[i].*which);
                    }
                });
            };
            put(m_job.tensors.dweight, &Sum::dweight);
            put(m_job.tensors.dbias, &Sum::dbias);
        }
    }

    const Job<BackwardTensors>& m_job;
    const Tiling& m_tiling;
    const Seat<Owned::kForm>& m_seat;
    /// The columns of a piece's vectors.
    int m_span;
};

template <class Owned>
__device__ void write_column_sums(const Job<BackwardTensors>& job, const Seat<Owned::kForm>& seat,
                                  const Owned& columns, const typename Owned::Values& dweight,
                                  const typename Owned::Values& dbias) {
    const BackwardTensors& tensors = job.tensors;
    if (!tensors.dweight && !tensors.dbias) return;
    const auto is_aligned = [](const View& view) {
        return reinterpret_cast<uintptr_t>(view.data) % kVectorBytes == 0;
    };
    if (job.rows.tiling.teams_per_block > 1 || job.rows.tiling.edge_slots > 0 ||
        !is_aligned(tensors.dweight) || !is_aligned(tensors.dbias)) {
        const TeamJoin<Owned> join(job, seat);
        join.lay_out(columns, dweight, dbias);
        return join.add_up();
    }

    const auto put = [&](const View& view, const typename Owned::Values& sums) {
        with_row<typename Owned::T>(view, seat.group, [&]<class Stored>(Stored* row) {
            columns.for_each_vector([&](auto vector) {
                if (columns.owns(vector))
                    Words<Stored, Owned::kLanes>::rounding(&sums[vector.place()])
                        .write(row + columns.first + columns.offset(vector));
            });
        });
    };
    put(tensors.dweight, dweight);
    put(tensors.dbias, dbias);
}

}  // namespace rondo::cuda::row_norm
