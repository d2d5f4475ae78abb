#pragma once

#include <cuda/ptx>

#include "cuda/shared_address.cuh"

namespace rondo::cuda {

#if __CUDA_ARCH__ >= 900
/// Waits for `bytes` of st.async messages. Exactly one of the receivers leads.
__device__ inline void receive_from_cluster(uint64_t* barrier, uint32_t bytes, uint32_t parity, bool leads) {
    namespace ptx = ::cuda::ptx;
    if (leads)
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, bytes);
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, parity)) {
    }
}

/// An mbarrier in the receiving block that counts the bytes of the cluster's messages. The barriers lie at
/// the start of shared memory in pairs, for even and odd steps.
class ClusterSignal {
public:
    __device__ ClusterSignal(int pair, int step, int incoming_bytes)
        : m_barrier(shared_address((2 * pair + (step & 1)) * sizeof(uint64_t))),
          m_phase(step >> 1 & 1),
          m_bytes(incoming_bytes) {}

    /// Before the cluster's first synchronization.
    __device__ static void initialize(int pairs) {
        if (threadIdx.x != 0) return;
        for (int index = 0; index < 2 * pairs; ++index)
            ::cuda::ptx::mbarrier_init(&shared_at<uint64_t>(shared_address(index * sizeof(uint64_t))), 1);
        ::cuda::ptx::fence_mbarrier_init(::cuda::ptx::sem_release, ::cuda::ptx::scope_cluster);
    }

    /// The messages are the signal.
    __device__ void give() const {}

    __device__ void take(bool leads) const {
        receive_from_cluster(&shared_at<uint64_t>(m_barrier), m_bytes, m_phase, leads);
    }

    __device__ void send(int peer, int address, uint4 message) const {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
            "[%5];" ::"r"(in_peer(address, peer)),
            "r"(message.x), "r"(message.y), "r"(message.z), "r"(message.w), "r"(in_peer(m_barrier, peer))
            : "memory");
    }

    template <int count>
    __device__ void send(int peer, int address, const unsigned (&words)[count]) const {
        if constexpr (count == 1) {
            asm volatile(
                "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
                    in_peer(address, peer)),
                "r"(words[0]), "r"(in_peer(m_barrier, peer))
                : "memory");
        } else {
            asm volatile(
                "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];" ::
                    "r"(in_peer(address, peer)),
                "r"(words[0]), "r"(words[1]), "r"(in_peer(m_barrier, peer))
                : "memory");
        }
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

}  // namespace rondo::cuda
