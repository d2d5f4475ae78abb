#include "cuda/platform.cuh"
#include "cuda/split_product/job.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/split_product/consumer.cuh"
#endif

namespace rondo::cuda::split {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr int kThreadLimit = kMultiplyThreads;

template <Variant variant>
__device__ void run_block(const MultiplyJob& job) {
    let_next_kernel_start();
    Shared<variant>::get().initialize(job);
    __syncthreads();
    wait_for_earlier_kernels();
    // The shuffle shows the compiler that a warp's lanes agree.
    const int group = __shfl_sync(kWholeWarp, threadIdx.x / kWarpgroup, 0);
    if (group == 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        produce<variant>(job);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        consume<variant>(job, group - 1);
    }
}
#else
constexpr int kThreadLimit = kWarpSize;

template <Variant variant>
__device__ void run_block(const MultiplyJob& /*job*/) {
    __trap();
}
#endif

template <int width, int parts, bool along_depth>
__global__ void __launch_bounds__(kThreadLimit, 1) multiply(const __grid_constant__ MultiplyJob job) {
    run_block<Variant{width, parts, along_depth}>(job);
}

template <size_t index = 0>
const void* find_kernel(Variant variant) {
    constexpr int kWidth = kTileWidths[index];
    if constexpr (index + 1 < std::size(kTileWidths)) {
        if (variant.width != kWidth) return find_kernel<index + 1>(variant);
    }
    constexpr void (*kKernels[][2])(MultiplyJob) = {{multiply<kWidth, 1, false>, multiply<kWidth, 1, true>},
                                                    {multiply<kWidth, 2, false>, multiply<kWidth, 2, true>}};
    return reinterpret_cast<const void*>(kKernels[variant.parts - 1][variant.along_depth ? 1 : 0]);
}

}  // namespace

const void* multiply_kernel(Variant variant) { return find_kernel(variant); }

}  // namespace rondo::cuda::split
