// How each side tells the other that a turn's data is there.
//
// What crosses blocks has two copies, used in turn. No sender can be two steps ahead of a receiver, because
// each step needs a message from every block, so the data itself is all the flow control there is.
#pragma once

#include "cuda/cluster_signal.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// A named barrier between a block's product warps and one tile's cell warps. Only the taker waits.
class BlockSignal {
public:
    __device__ BlockSignal(const Team& team, Turn turn, bool to_cells)
        : m_id(1 + 2 * turn.tile + (to_cells ? 1 : 0)),
          m_threads(team.product_threads() + team.group_threads) {}

    __device__ void give() const {
        asm volatile("bar.arrive %0, %1;" ::"r"(m_id), "r"(m_threads) : "memory");
    }
    __device__ void take(bool /*leads*/) const {
        asm volatile("bar.sync %0, %1;" ::"r"(m_id), "r"(m_threads) : "memory");
    }
    __device__ void send(int /*peer*/, int address, uint4 message) const {
        shared_at<uint4>(address) = message;
    }

private:
    int m_id, m_threads;
};

template <bool crosses_blocks>
__device__ auto make_signal(const Team& team, Turn turn, bool to_cells) {
    if constexpr (crosses_blocks) {
        return std::conditional_t<crosses_blocks, ClusterSignal, void>(turn.tile, turn.step,
                                                                       team.incoming_bytes);
    } else {
        return BlockSignal(team, turn, to_cells);
    }
}

template <Route route>
__device__ auto operand_signal(const Team& team, Turn turn) {
    return make_signal<(route.clustered() && !route.scatters())>(team, turn, false);
}

template <Route route>
__device__ auto partials_signal(const Team& team, Turn turn) {
    return make_signal<(route.clustered() && route.scatters())>(team, turn, true);
}

}  // namespace rondo::cuda::resident
