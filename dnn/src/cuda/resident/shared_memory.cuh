#pragma once

#include "cuda/platform.cuh"
#include "cuda/resident/team.h"

namespace rondo::cuda::resident {

extern __shared__ __align__(128) std::byte shared_memory[];

template <class T>
__device__ __forceinline__ T& shared_at(int offset) {
    return *reinterpret_cast<T*>(shared_memory + offset);
}

/// A named barrier on which one side waits for the other, which does not wait.
struct Handoff {
    int id, threads;

    /// Between a block's product warps and a tile's cell warps, for what never leaves the block.
    __device__ static Handoff local(const Team& team, int tile) {
        return {1 + tile, team.product_threads() + team.group_threads};
    }

    __device__ void give() const { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
    __device__ void take() const { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
};

__device__ inline int block_rank() { return blockIdx.x; }
__device__ inline int team_index() { return blockIdx.z; }
__device__ inline const recurrent::Sweep& sweep_of(const Job& job) { return job.sweeps[blockIdx.y]; }

}  // namespace rondo::cuda::resident
