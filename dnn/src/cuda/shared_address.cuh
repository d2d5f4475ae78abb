#pragma once

#include <cstddef>

namespace rondo::cuda {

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

/// Dynamic shared memory as 32-bit addresses. The copy engine's swizzle counts from a multiple of 1024.
__device__ __forceinline__ int shared_address(int offset) {
    extern __shared__ __align__(1024) std::byte shared_memory[];
    return static_cast<int>(__cvta_generic_to_shared(shared_memory)) + offset;
}

template <class T>
__device__ __forceinline__ T& shared_at(int address) {
    return *static_cast<T*>(__cvta_shared_to_generic(static_cast<unsigned>(address)));
}

/// The whole block zeroes the bytes between two offsets, which are multiples of 16.
__device__ inline void clear_shared(int first, int end) {
    for (int offset = first + threadIdx.x * sizeof(uint4); offset < end; offset += blockDim.x * sizeof(uint4))
        shared_at<uint4>(shared_address(offset)) = {};
}

}  // namespace rondo::cuda
