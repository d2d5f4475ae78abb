#pragma once

#include "cuda/mma.cuh"
#include "cuda/split_product/job.h"

namespace rondo::cuda::split {

/// The four threads of a fragment_line() share one slab of a line.
constexpr int kQuadsPerThread = kSlabDepth / 16;

/// A thread's quarter of one slab of a line, scaled and split.
struct SplitLine {
    SplitQuad quads[kQuadsPerThread];
    float unscale;

    __device__ __forceinline__ SplitLine(const uint4* floats, int parts) {
        const Scale scale(largest_in_line(largest_of<kQuadsPerThread>(floats)));
#pragma unroll
        for (int quad = 0; quad < kQuadsPerThread; ++quad) quads[quad] = {floats[quad], scale.up, parts == 2};
        unscale = scale.down;
    }
};

}  // namespace rondo::cuda::split
