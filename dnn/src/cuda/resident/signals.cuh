// How each side tells the other that a turn's data is there.
//
// What crosses blocks has two copies, used in turn. No sender can be two steps ahead of a receiver, because
// each step needs a message from every block, so the data itself is all the flow control there is.
#pragma once

#include <cuda/ptx>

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

#if __CUDA_ARCH__ >= 900
/// An mbarrier in the receiving block that counts the bytes of the cluster's messages.
class ClusterSignal {
public:
    __device__ ClusterSignal(const Team& team, Turn turn, bool /*to_cells*/)
        : m_barrier(shared_address((2 * turn.tile + turn.parity()) * sizeof(uint64_t))),
          m_phase(turn.step >> 1 & 1),
          m_bytes(team.incoming_bytes) {}

    /// Before the cluster's first synchronization.
    __device__ static void initialize() {
        if (threadIdx.x >= 2 * kMostTiles) return;
        ::cuda::ptx::mbarrier_init(&shared_at<uint64_t>(shared_address(threadIdx.x * sizeof(uint64_t))), 1);
        ::cuda::ptx::fence_mbarrier_init(::cuda::ptx::sem_release, ::cuda::ptx::scope_cluster);
    }

    /// The messages are the signal.
    __device__ void give() const {}

    /// Exactly one of the receivers leads.
    __device__ void take(bool leads) const {
        namespace ptx = ::cuda::ptx;
        uint64_t* const barrier = &shared_at<uint64_t>(m_barrier);
        if (leads)
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier,
                                           m_bytes);
        while (!ptx::mbarrier_try_wait_parity(barrier, m_phase)) {
        }
    }

    __device__ void send(int peer, int address, uint4 message) const {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
            "[%5];" ::"r"(in_peer(address, peer)),
            "r"(message.x), "r"(message.y), "r"(message.z), "r"(message.w), "r"(in_peer(m_barrier, peer))
            : "memory");
    }

private:
    /// cuda::ptx has no mapa, and its st_async would convert generic pointers back and forth.
    __device__ static int in_peer(int address, int peer) {
        asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(peer));
        return address;
    }

    int m_barrier;
    uint32_t m_phase, m_bytes;
};
#else
class ClusterSignal;
#endif

template <Route route>
__device__ auto operand_signal(const Team& team, Turn turn) {
    return std::conditional_t < route.clustered() && !route.scatters(), ClusterSignal,
           BlockSignal > (team, turn, false);
}

template <Route route>
__device__ auto partials_signal(const Team& team, Turn turn) {
    return std::conditional_t < route.clustered() && route.scatters(), ClusterSignal,
           BlockSignal > (team, turn, true);
}

}  // namespace rondo::cuda::resident
