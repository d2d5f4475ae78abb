// What code shared between host and device compilers needs.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define RONDO_INLINE __host__ __device__ __forceinline__
/// For a template whose callback may be host-only.
#define RONDO_HOST_OR_DEVICE_CALLER _Pragma("nv_exec_check_disable")
#else
#define RONDO_INLINE inline
#define RONDO_HOST_OR_DEVICE_CALLER
#endif

#ifdef __CUDA_ARCH__
#define RONDO_UNROLL _Pragma("unroll")
#else
#define RONDO_UNROLL
#endif

namespace rondo {

template <class Int>
RONDO_INLINE constexpr Int ceil_div(Int value, auto divisor) {
    return (value + static_cast<Int>(divisor) - 1) / static_cast<Int>(divisor);
}

template <class Int>
RONDO_INLINE constexpr Int round_up(Int value, auto multiple) {
    return ceil_div(value, multiple) * static_cast<Int>(multiple);
}

}  // namespace rondo
