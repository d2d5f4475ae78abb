// A block's place in the launch, its shared memory and its barriers.
#pragma once

#include "cuda/phased/job.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::phased {

enum class Role : uint8_t { PRODUCT, CELL };

/// Hides how a value came about, so that the compiler works it out here and neither sooner nor later.
template <class Word>
__device__ __forceinline__ Word pinned(Word value) {
    asm volatile("" : "+r"(value));
    return value;
}

/// These are read anew at each use. Else all that follows from them, for every cell, is hoisted out of the
/// time loop and spilled.
#define RONDO_FRESH(special)                                      \
    [] {                                                          \
        unsigned value;                                           \
        asm volatile("mov.u32 %0, %%" special ";" : "=r"(value)); \
        return value;                                             \
    }()
__device__ inline int role_thread() { return RONDO_FRESH("tid.x") % kRoleThreads; }
__device__ inline int sweep_lane() { return RONDO_FRESH("ctaid.y") % kMostDirections; }
#undef RONDO_FRESH

/// A thread's place among those of its role.
struct Seat {
    unsigned thread = role_thread();

    __device__ int warp() const { return thread / kWarpSize; }
    __device__ int lane() const { return thread % kWarpSize; }
};

template <Role role>
__device__ __forceinline__ void sync_role() {
    asm volatile("bar.sync %0, %1;" ::"n"(1 + static_cast<int>(role)), "n"(kRoleThreads) : "memory");
}

__device__ inline const recurrent::Sweep& sweep_of(const Job& job) { return job.sweeps[sweep_lane()]; }

template <class T>
__device__ __forceinline__ T* in_shared(int offset) {
    extern __shared__ __align__(128) std::byte phased_shared[];
    return reinterpret_cast<T*>(phased_shared + offset);
}

}  // namespace rondo::cuda::phased
