// How a group of steps' inputs reaches a block: from memory, or from the block before it in a chain.
#pragma once

#include <cooperative_groups.h>
#include <cuda_pipeline_primitives.h>

#include "cuda/cluster_signal.cuh"
#include "cuda/compact/seat.cuh"

namespace rondo::cuda::compact {

/// A slot has four neighbouring columns for each quarter of a fragment: each step of the group in turn, and
/// within a step each of a thread's rows.
constexpr int kQuarterColumns = kGroupColumns / 4;

__device__ inline int slot_offset(int group, int column_bytes) {
    return group % unsigned{kRingSlots} * kGroupColumns * column_bytes;
}

/// Copies x into the ring. Its rows need to start only on four bytes, and have no padding.
template <class Seat>
class Loader {
    using Element = typename Seat::Element;

public:
    __device__ __forceinline__ explicit Loader(const Seat& seat)
        : m_column_bytes(Layout::column_bytes(seat.input_panels())),
          m_row_bytes(seat.sweep.input_width * sizeof(Element)) {
        const View& x = seat.sweep.inputs;
        const bool aligned =
            (reinterpret_cast<uintptr_t>(x.data) | (x.step_stride | x.row_stride) * sizeof(Element)) %
                kMessageBytes ==
            0;
        const int lanes = blockDim.x / kGroupColumns, column = threadIdx.x / lanes;
        const int step = column % kQuarterColumns / Seat::kRows;
        const int row =
            seat.first_row_of_block + column / kQuarterColumns * Seat::kRows + column % Seat::kRows;
        m_piece_bytes = aligned ? kMessageBytes : sizeof(unsigned);
        m_first_byte = (threadIdx.x - column * lanes) * m_piece_bytes;
        m_steps_left = row < seat.job.batch && !seat.is_fed() ? seat.sweep.steps - step : 0;
        m_source = reinterpret_cast<const std::byte*>(&x.at<Element>(step, row, 0));
        m_group_bytes = x.step_stride * static_cast<int>(Seat::kShape.group_steps() * sizeof(Element));
        m_place = shared_address(seat.layout.ring_offset + column * m_column_bytes);
    }

    /// The groups must be asked for in order.
    __device__ __forceinline__ void request(int group) {
        if (m_steps_left > 0) {
            const int place = m_place + slot_offset(group, m_column_bytes);
            m_piece_bytes == kMessageBytes ? copy<kMessageBytes>(place) : copy<sizeof(unsigned)>(place);
        }
        __pipeline_commit();
        m_steps_left -= Seat::kShape.group_steps();
        m_source += m_group_bytes;
    }

private:
    /// The pipeline primitives cannot take the count of bytes to read at run time.
    template <int piece>
    __device__ __forceinline__ void copy(int place) const {
        const int stride = blockDim.x / kGroupColumns * piece;
#pragma unroll 1
        for (int at = m_first_byte; at < m_row_bytes; at += stride) {
            asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place + at),
                         "l"(m_source + at), "n"(piece), "r"(min(m_row_bytes - at, piece))
                         : "memory");
        }
    }

    int m_column_bytes, m_row_bytes, m_piece_bytes, m_first_byte, m_steps_left, m_place;
    const std::byte* m_source;
    int64_t m_group_bytes;
};

/// A block's ties to its neighbours in a chain. Each slot of the ring has a signal that counts its inputs,
/// and one that tells the sender when it is free again. Every message is waited for, so no block can exit
/// with one on its way.
template <class Seat>
class Chain {
    using Values = typename Seat::Values;
    static constexpr int kColumnBytes = Layout::column_bytes(Seat::kOperandPanels);
    static constexpr int kGroupSteps = Seat::kShape.group_steps();

public:
    __device__ __forceinline__ explicit Chain(const Seat& seat)
        : m_rank(seat.sweep_index),
          m_steps(seat.sweep.steps),
          m_is_fed(settled(seat.is_fed() ? 1 : 0) != 0),
          m_feeds(settled(seat.feeds() ? 1 : 0) != 0),
          m_first_place(settled(shared_address(seat.layout.ring_offset + seat.unit / 2 * sizeof(Values) +
                                               fragment_quarter() * kQuarterColumns * kColumnBytes))) {}

    /// No block may send before all have cleared their rings. The weights' loads hide the wait for that.
    __device__ static void announce_start() {
        ClusterSignal::initialize(kRingSlots);
        cooperative_groups::cluster_group::barrier_arrive();
    }
    __device__ void wait_for_start() const {
        if (m_is_fed || m_feeds) cooperative_groups::cluster_group::barrier_wait();
    }

    /// After a barrier that follows the block's reads of the group before.
    __device__ __forceinline__ void wait_for_inputs(int group) const {
        if (!m_is_fed) return;
        if (threadIdx.x == 0 && group > 0 && (group - 1 + kRingSlots) * kGroupSteps < m_steps)
            freed(group - 1).send(m_rank - 1, notice_of(group - 1), uint4{});
        filled(group).take(threadIdx.x == 0);
    }

    __device__ __forceinline__ void wait_for_room(int group) {
        if (!m_feeds) return;
        m_place = settled(m_first_place + slot_offset(group, kColumnBytes));
        m_signal = filled(group);
        if (group >= kRingSlots) freed(group - kRingSlots).take(threadIdx.x == 0);
    }

    /// Sends on the group's next step, which values_of(row, plane) gives.
    __device__ __forceinline__ void send(auto values_of) {
        if (!m_feeds) return;
#pragma unroll
        for (int index = 0; index < Seat::kRows * kPlanes; ++index) {
            const int row = index / kPlanes, plane = index % kPlanes;
            m_signal.send(m_rank + 1,
                          m_place + row * kColumnBytes + plane * Seat::kShape.panels * kPanelRowBytes,
                          values_of(row, plane).word);
        }
        m_place += Seat::kRows * kColumnBytes;
    }

private:
    static constexpr int kPlanes = Seat::kOperandPanels / Seat::kShape.panels;

    __device__ ClusterSignal filled(int group) const {
        const int steps = min(m_steps - group * kGroupSteps, kGroupSteps);
        return {group & 1, group >> 1,
                static_cast<int>(steps * blockDim.x * Seat::kRows * kPlanes * sizeof(Values))};
    }
    __device__ static ClusterSignal freed(int group) { return {2 + (group & 1), group >> 1, kMessageBytes}; }
    /// Room after the barriers for a message that only counts.
    __device__ static int notice_of(int group) {
        return shared_address(kBarrierBytes - (1 + group % kRingSlots) * kMessageBytes);
    }

    int m_rank, m_steps;
    bool m_is_fed, m_feeds;
    /// In the next block: of the thread's first column in the first slot, and of the one that it sends next.
    int m_first_place, m_place = 0;
    ClusterSignal m_signal{0, 0, 0};
};

}  // namespace rondo::cuda::compact
