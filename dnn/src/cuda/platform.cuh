// Runs the shared kernels on the GPU. See common/device/pointwise_primitives.h.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "cuda/context.h"
#include "cuda/math.cuh"

namespace rondo::cuda {

constexpr unsigned kWholeWarp = ~0U;

__device__ inline int lane_index() { return threadIdx.x % kWarpSize; }

/// The other half of Launch::overlapped().
__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// A block that shares one row.
struct BlockTeam {
    static constexpr int kMostThreads = 512;

    __device__ void for_each(int64_t count, const auto& action) const {
        for (int64_t index = threadIdx.x; index < count; index += blockDim.x) action(index);
    }

    /// Every thread gets the sums, added in a fixed order.
    template <class Real, int count>
    __device__ void sum(Real (&values)[count]) const {
        __shared__ Real warp_sums[count][kMostThreads / kWarpSize];
        __syncthreads();
        for (int i = 0; i < count; ++i) {
            for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
                values[i] += __shfl_xor_sync(kWholeWarp, values[i], distance);
            if (threadIdx.x % kWarpSize == 0) warp_sums[i][threadIdx.x / kWarpSize] = values[i];
        }
        __syncthreads();
        for (int i = 0; i < count; ++i) {
            values[i] = 0;
            for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) values[i] += warp_sums[i][warp];
        }
    }
};

template <class Kernel>
struct Loop {
    Kernel kernel;
    int64_t rows, columns;
};

constexpr int kLoopThreads = 256;

template <class Kernel>
__global__ void __launch_bounds__(kLoopThreads) for_each_kernel(const __grid_constant__ Loop<Kernel> loop) {
    let_next_kernel_start();
    wait_for_earlier_kernels();
    const int64_t column = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (column >= loop.columns) return;
    for (int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < loop.rows; row += gridDim.y * blockDim.y)
        loop.kernel(row, column);
}

template <class Kernel>
__global__ void __launch_bounds__(BlockTeam::kMostThreads)
    for_each_row_kernel(const __grid_constant__ Kernel kernel) {
    let_next_kernel_start();
    wait_for_earlier_kernels();
    kernel(blockIdx.x, BlockTeam{});
}

struct Platform {
    using Half = __half;
    using BFloat16 = __nv_bfloat16;
    template <class Storage>
    using Math = MathFor<Storage>;

    const Context* context;

    template <class Kernel>
    void for_each(int64_t rows, int64_t columns, const Kernel& kernel) const {
        constexpr int64_t kMostGridRows = 65535;
        if (rows == 0 || columns == 0) return;
        const int64_t width = round_up(ceil_div(columns, ceil_div(columns, kLoopThreads)), kWarpSize);
        const dim3 block(width, kLoopThreads / width);
        const dim3 grid(ceil_div(columns, width), std::min(ceil_div(rows, block.y), kMostGridRows));
        const Loop<Kernel> loop{kernel, rows, columns};
        Launch(*context, grid, block)
            .overlapped()
            .run(reinterpret_cast<const void*>(for_each_kernel<Kernel>), &loop);
    }

    template <class Kernel>
    void for_each_row(int64_t rows, int64_t columns, const Kernel& kernel) const {
        const int64_t threads = std::min<int64_t>(round_up(columns, kWarpSize), BlockTeam::kMostThreads);
        Launch(*context, dim3(rows), dim3(threads))
            .overlapped()
            .run(reinterpret_cast<const void*>(for_each_row_kernel<Kernel>), &kernel);
    }

    int32_t* length_fault() const { return context->length_fault.get(); }
};

}  // namespace rondo::cuda
