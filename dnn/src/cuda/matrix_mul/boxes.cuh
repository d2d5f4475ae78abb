#pragma once

#include "cuda/matrix_mul/fused.h"
#include "cuda/wgmma.cuh"

namespace rondo::cuda::fused {

constexpr int kDepthPerProduct = 16;

/// Describes slice `slice` along k of the swizzled boxes at this shared address.
template <bool along_k>
__device__ uint64_t describe_boxes(uint32_t address, int slice) {
    constexpr int kRowBytes = 2 * kBox;
    constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
    constexpr uint64_t kBetweenEightRows = uint64_t{8 * kRowBytes / 16} << 32;
    constexpr uint64_t kBetweenBoxes = (along_k ? 1 : kBoxBytes / 16) << 16;
    const uint32_t start =
        (address & 0x3FFFF) / 16 + slice * kDepthPerProduct * (along_k ? 2 : kRowBytes) / 16;
    return kSwizzle128 | kBetweenEightRows | kBetweenBoxes | start;
}

}  // namespace rondo::cuda::fused
