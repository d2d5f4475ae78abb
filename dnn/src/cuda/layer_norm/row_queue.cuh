#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/layer_norm/columns.cuh"
#include "cuda/prefetch.cuh"

namespace rondo::cuda::row_norm {

/// Copies a thread's columns of its next few rows into shared memory, so that memory stays busy during the
/// sums and costs no registers. A thread reads only what it copied itself, and so needs no barrier.
template <class T, int kElements, Form form, int kLeastInputs>
class RowQueue {
    using Owned = Columns<T, kElements, form>;
    using Vector = Words<T, Owned::kLanes>;
    static constexpr int kLanes = Owned::kLanes;
    static constexpr int kVectors = Owned::kVectors;
    /// A warp's slots are contiguous, so that their offsets are constants.
    static constexpr int kSlotsPerInput = kVectors * kWarpSize;

public:
    using Inputs = const T * [kLeastInputs + 1];

    __device__ RowQueue(const Rows& rows, const Seat& seat, const Owned& columns, const Inputs& inputs)
        : m_rows(rows),
          m_columns(columns),
          m_inputs(inputs),
          m_offset(seat.team * rows.width + columns.first),
          m_left(seat.turns),
          m_first_slot(threadIdx.x / kWarpSize * rows.tiling.stages * rows.tiling.inputs * kSlotsPerInput +
                       threadIdx.x % kWarpSize) {}

    /// Whether the last of the inputs is there.
    __device__ bool has_addend() const {
        return form == Form::GENERAL && m_rows.tiling.inputs > kLeastInputs;
    }

    /// Draws the first row into the cache.
    __device__ void warm_cache() const {
#pragma unroll
        for (int input = 0; input < kLeastInputs; ++input) {
#pragma unroll
            for (int vector = 0; vector < kVectors; ++vector) {
                if (m_left > 0 && (m_columns.whole >> vector & 1) != 0)
                    prefetch(m_inputs[input] + m_offset + vector * m_columns.step);
            }
        }
    }

    __device__ void fill() {
#pragma unroll 1
        for (int stage = 0; stage < m_rows.tiling.stages; ++stage) advance();
    }

    __device__ void wait() const {
        static_assert(kMostStages == 4);
        __pipeline_wait_prior(3);
        if (m_rows.tiling.stages <= 3) __pipeline_wait_prior(2);
        if (m_rows.tiling.stages <= 2) __pipeline_wait_prior(1);
        if (m_rows.tiling.stages <= 1) __pipeline_wait_prior(0);
    }

    /// Values outside the row are arbitrary.
    __device__ void read(int input, typename Owned::Values& values) const {
#pragma unroll
        for (int vector = 0; vector < kVectors; ++vector) {
            const Vector words = *slot(input, vector);
#pragma unroll
            for (int i = 0; i < kLanes; ++i)
                values[vector * kLanes + i] = words.template widened<RealFor<T>>(i);
        }
    }

    /// Gives the front row's place to a later row.
    __device__ void advance() {
        if (m_left-- > 0) {
            const unsigned at_once =
                m_columns.is_whole() || !is_interior() ? m_columns.whole : m_columns.touched;
#pragma unroll
            for (int input = 0; input <= kLeastInputs; ++input) {
                if (input < kLeastInputs || has_addend()) fetch(input, at_once);
            }
            if (Owned::kRagged && at_once != m_columns.touched) gather(m_columns.touched & ~at_once);
        }
        __pipeline_commit();
        m_offset += m_rows.turn_stride;
        m_stage = m_stage + 1 == m_rows.tiling.stages ? 0 : m_stage + 1;
    }

private:
    __device__ Vector* slot(int input, int vector) const {
        return reinterpret_cast<Vector*>(shared_memory()) +
               (m_first_slot +
                m_stage * (form == Form::GENERAL ? m_rows.tiling.inputs : kLeastInputs) * kSlotsPerInput) +
               input * kSlotsPerInput + vector * kWarpSize;
    }

    /// A vector at a row's edge is fetched whole, unless it could reach outside the matrix.
    __device__ bool is_interior() const {
        const int64_t start = m_offset - m_columns.first;
        return m_rows.vectorized && start >= kLanes && start + kLanes <= (m_rows.count - 1) * m_rows.width;
    }

    __device__ void fetch(int input, unsigned vectors) const {
        const T* const from = m_inputs[input] + m_offset;
#pragma unroll
        for (int vector = 0; vector < kVectors; ++vector) {
            if ((vectors >> vector & 1) != 0)
                asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(
                                 static_cast<uint32_t>(__cvta_generic_to_shared(slot(input, vector)))),
                             "l"(from + vector * m_columns.step)
                             : "memory");
        }
    }

    /// The same an element at a time.
    __device__ void gather(unsigned vectors) const {
        for (; vectors != 0; vectors &= vectors - 1) {
            const int vector = __ffs(vectors) - 1;
#pragma unroll
            for (int input = 0; input <= kLeastInputs; ++input) {
                if (input == kLeastInputs && !has_addend()) break;
                T elements[kLanes] = {};
#pragma unroll
                for (int i = 0; i < kLanes; ++i) {
                    if (m_columns.owns(vector, i))
                        elements[i] = m_inputs[input][m_offset + vector * m_columns.step + i];
                }
                *slot(input, vector) = Vector::of(elements);
            }
        }
    }

    const Rows& m_rows;
    const Owned& m_columns;
    const Inputs& m_inputs;
    /// Of this thread's first column in the next row to fetch.
    int64_t m_offset;
    int m_left;
    int m_first_slot;
    int m_stage = 0;
};

}  // namespace rondo::cuda::row_norm
