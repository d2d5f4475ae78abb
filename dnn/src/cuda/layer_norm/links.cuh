// Carries Moments between the blocks that share a row. One warp of each block sends its message, and
// receives all the blocks' into an inbox in shared memory.
#pragma once

#include <cooperative_groups.h>

#include <cuda/ptx>
#include <cuda/std/bit>

#include "cuda/cluster_signal.cuh"
#include "cuda/layer_norm/moments.cuh"
#include "cuda/message.cuh"

namespace rondo::cuda::row_norm {

/// Link::CLUSTER. A cluster barrier would also wait for the last row's stores to reach memory, whereas an
/// mbarrier counts only messages.
namespace cluster_link {

#if __CUDA_ARCH__ >= 900
namespace ptx = ::cuda::ptx;

/// Waits for every thread of the cluster, and not for their stores.
__device__ inline void meet() {
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
}

__device__ inline void open(uint64_t* barriers, int count) {
    // As one predicated instruction, racecheck would take this for a write by every thread.
#pragma unroll 1
    for (int index = threadIdx.x; index < count; index += blockDim.x) ptx::mbarrier_init(barriers + index, 1);
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    meet();
}

template <class Message>
__device__ void send(const Message& message, Message* place, uint64_t* barrier, int blocks) {
    using Quad = uint32_t[4];
    if (lane_index() >= blocks) return;
    Quad quads[sizeof(Message) / sizeof(Quad)];
    std::memcpy(quads, &message, sizeof(message));
    auto* to = static_cast<Quad*>(__cluster_map_shared_rank(place, lane_index()));
#pragma unroll
    for (const Quad& quad : quads)
        ptx::st_async(*to++, quad, static_cast<uint64_t*>(__cluster_map_shared_rank(barrier, lane_index())));
}

__device__ inline void receive(uint64_t* barrier, unsigned bytes, unsigned parity) {
    receive_from_cluster(barrier, bytes, parity, lane_index() == 0);
}
#else
__device__ inline void meet() {}
__device__ void open(auto...) {}
__device__ void send(auto...) {}
__device__ void receive(auto...) {}
#endif

}  // namespace cluster_link

/// Link::GRID. A message is one indivisible 16-byte access, and is polled itself: until it comes, its place
/// holds a negative count.
namespace grid_link {

using Message = Moments<float>;

/// Clears the places of this block's messages, and waits until every block has.
__device__ inline void open(Message* first, int64_t stride, int count) {
    for (int index = threadIdx.x; index < count; index += blockDim.x) first[index * stride] = {.count = -1};
    cooperative_groups::this_grid().sync();
}

__device__ inline void send(const Message& message, Message* place) {
    if (lane_index() == 0) post_message(place, ::cuda::std::bit_cast<uint4>(message));
}

__device__ inline void receive(const Message* places, Message* inbox, int count) {
    constexpr int kInFlight = 4;
    for (int first = lane_index(); first < count;) {
        Message messages[kInFlight];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
            if (first + i * kWarpSize < count)
                messages[i] = ::cuda::std::bit_cast<Message>(peek_message(places + first + i * kWarpSize));
        }
        bool complete = true;
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
            complete &= messages[i].count >= 0;
            if (first + i * kWarpSize < count) inbox[first + i * kWarpSize] = messages[i];
        }
        if (complete) first += kInFlight * kWarpSize;
    }
    __syncwarp();
}

}  // namespace grid_link

}  // namespace rondo::cuda::row_norm
