#include "cuda/split_product/split_line.cuh"

namespace rondo::cuda::split {
namespace {

/// A chunk is 16 bytes of a line of the image. A thread has every fourth.
constexpr int kChunkDepth = 8;
__device__ int chunk_of(int quad) { return fragment_quarter() + 4 * (quad / 2); }

/// This order gives each multiplying thread the sums of four neighbouring lines.
__device__ int place_of(int line) { return (line & ~14) | (line & 2) << 2 | (line & 12) >> 1; }

/// Zeros beyond the depth.
__device__ __forceinline__ void load_slab(uint4* floats, const PackJob& job, int line, int slab) {
    const float* const start = job.source + line * job.line_stride;
    const auto depth_of = [&](int quad) {
        return slab * kSlabDepth + chunk_of(quad) * kChunkDepth + quad % 2 * 4;
    };
    if (job.vectorized) {
#pragma unroll
        for (int quad = 0; quad < kQuadsPerThread; ++quad)
            floats[quad] = load_if(depth_of(quad) < job.depth, start + depth_of(quad));
        return;
    }
    const auto bits = [&](int depth) {
        return depth < job.depth ? __float_as_uint(start[depth * job.depth_stride]) : 0;
    };
#pragma unroll
    for (int quad = 0; quad < kQuadsPerThread; ++quad) {
        const int depth = depth_of(quad);
        floats[quad] = {bits(depth), bits(depth + 1), bits(depth + 2), bits(depth + 3)};
    }
}

__global__ void __launch_bounds__(kPackThreads) pack(const __grid_constant__ PackJob job) {
    const int line = blockIdx.x * kPackLines + threadIdx.x / 4, slab = blockIdx.y, place = place_of(line);
    let_next_kernel_start();
    wait_for_earlier_kernels();
    uint4 floats[kQuadsPerThread];
    // A line past the matrix repeats the last; its results are dropped.
    load_slab(floats, job, min(line, job.lines - 1), slab);
    const SplitLine split(floats, job.image.parts);
#pragma unroll
    for (int index = 0; index < kQuadsPerThread; ++index) {
        const int part = index % 2, quad = index - part;
        const Quad first = split.quads[quad].part[part], second = split.quads[quad + 1].part[part];
        if (part < job.image.parts)
            reinterpret_cast<uint4*>(job.image.line(slab, part, place))[chunk_of(quad) ^ place % 8] = {
                first.x, first.y, second.x, second.y};
    }
    if (fragment_quarter() == 0) job.image.unscales(slab)[line] = split.unscale;
}

}  // namespace

const void* pack_kernel() { return reinterpret_cast<const void*>(pack); }

}  // namespace rondo::cuda::split
