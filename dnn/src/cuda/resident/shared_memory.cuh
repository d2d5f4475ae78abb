#pragma once

#include "cuda/platform.cuh"
#include "cuda/resident/team.h"

namespace rondo::cuda::resident {

/// A step is a few hundred cycles, so addresses are worked out before a wait and not after it.
/// This keeps the compiler from moving the work that gave `value` any later.
__device__ __forceinline__ int settled(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

__device__ __forceinline__ float settled(float value) {
    asm volatile("" : "+f"(value));
    return value;
}

/// Shared memory is addressed by 32-bit integers throughout.
__device__ __forceinline__ int shared_address(int offset) {
    extern __shared__ __align__(128) std::byte shared_memory[];
    return static_cast<int>(__cvta_generic_to_shared(shared_memory)) + offset;
}

template <class T>
__device__ __forceinline__ T& shared_at(int address) {
    return *static_cast<T*>(__cvta_shared_to_generic(static_cast<unsigned>(address)));
}

__device__ inline int block_rank() { return blockIdx.x; }
__device__ inline int team_index() { return blockIdx.z; }
__device__ inline const recurrent::Sweep& sweep_of(const Job& job) { return job.sweeps[blockIdx.y]; }

/// One step of one tile.
struct Turn {
    int step, tile;

    __device__ int parity() const { return step & 1; }
    /// Offsets from the first tile's first copy.
    __device__ int operand(const Team& team) const {
        return tile * team.tile_bytes + parity() * team.operand_bytes;
    }
    template <Route route>
    __device__ int partials(const Team& team) const {
        return tile * team.tile_bytes +
               (route.scatters() && route.clustered() ? parity() * team.partials_bytes : 0);
    }
};

}  // namespace rondo::cuda::resident
