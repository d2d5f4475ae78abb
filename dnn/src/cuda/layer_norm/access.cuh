// Small helpers for reaching memory.
#pragma once

#include "common/layer/typed_pack.h"
#include "cuda/layer_norm/tiling.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::row_norm {

__device__ inline std::byte* shared_memory() {
    extern __shared__ __align__(kWarpSize * kVectorBytes) std::byte memory[];
    return memory;
}

template <class Number>
__device__ Number* first_of(const View& view) {
    return reinterpret_cast<Number*>(view.data);
}

/// A vector from any address, an element at a time.
template <class T, int kLanes = kVectorBytes / sizeof(T)>
__device__ Words<T, kLanes> gathered(const T* from) {
    T elements[kLanes];
#pragma unroll
    for (int i = 0; i < kLanes; ++i) elements[i] = from[i];
    return Words<T, kLanes>::of(elements);
}

/// Hides how a value was made, so that nvcc keeps it and does not work it out again at each use.
template <class Value>
__device__ Value kept(Value value) {
    if constexpr (sizeof(Value) == sizeof(uint64_t)) {
        asm("" : "+l"(value));
    } else {
        asm("" : "+r"(value));
    }
    return value;
}

/// Whether a weight, a bias or their gradient has 16 bits. If not, it is in RealFor<T>.
template <class T>
__device__ bool is_narrow(const View& view) {
    return sizeof(T) == 2 && view.dtype != DTypeEnum::Float32;
}

}  // namespace rondo::cuda::row_norm
