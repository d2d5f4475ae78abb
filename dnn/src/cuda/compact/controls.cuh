#pragma once

#include "cuda/compact/input_ring.cuh"

namespace rondo::cuda::compact {

/// The StepControls of a thread's rows, which are asked for a group ahead. For a kernel without them it
/// compiles to nothing.
template <class Seat>
class Controls {
    static constexpr int kBits = 2, kRows = Seat::kRows;

public:
    __device__ __forceinline__ explicit Controls(const Seat& seat) : m_seat(seat) { ask(0); }

    __device__ __forceinline__ void begin(int group) {
        m_current = 0;
#pragma unroll
        for (int column = 0; column < kQuarterColumns; ++column)
            m_current |= m_asked[column] << column * kBits;
        ask(group + 1);
    }

    __device__ StepControl operator[](int row) const {
        return Seat::kControlled ? StepControl{m_current >> row * kBits} : StepControl{};
    }
    __device__ void advance() { m_current >>= kRows * kBits; }

private:
    __device__ __forceinline__ void ask(int group) {
#pragma unroll
        for (int column = 0; Seat::kControlled && column < kQuarterColumns; ++column) {
            const int step = group * Seat::kShape.group_steps() + column / kRows,
                      row = m_seat.first_row + column % kRows;
            if (step < m_seat.sweep.steps && row < m_seat.job.batch)
                m_asked[column] = m_seat.sweep.controls.template at<int32_t>(step, row, 0);
        }
    }

    const Seat& m_seat;
    /// The rest of this group's, in the order of the columns.
    int m_current = 0;
    int m_asked[kQuarterColumns] = {};
};

}  // namespace rondo::cuda::compact
