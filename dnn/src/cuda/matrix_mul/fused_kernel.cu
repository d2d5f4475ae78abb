#include "cuda/matrix_mul/fused.h"
#include "cuda/platform.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/matrix_mul/consumer.cuh"
#include "cuda/matrix_mul/producer.cuh"
#endif

namespace rondo::cuda::fused {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr int thread_limit(size_t shape) { return kTileShapes[shape].threads(); }

template <class T, TileShape shape, bool whole_packs>
__device__ void run_block(const Job& job) {
    static_assert(sizeof(Shared<shape>) <= kSharedBytes);
    auto& shared = Shared<shape>::get();
    let_next_kernel_start();
    if (threadIdx.x < shared.kStages) {
        ptx::mbarrier_init(&shared.full[threadIdx.x], 1);
        ptx::mbarrier_init(&shared.empty[threadIdx.x], shape.crew_threads() / kWarpSize);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }
    __syncthreads();

    // The shuffle shows the compiler that a warp's lanes agree.
    const int warpgroup = __shfl_sync(kWholeWarp, threadIdx.x / kWarpgroup, 0);
    // Five warpgroups start with 96 registers a thread, and the crews need what the producer can spare.
    if (warpgroup == 0) {
        if constexpr (shape.rows > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 32;");
        produce<shape>(job);
    } else {
        if constexpr (shape.rows > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 112;");
        consume<T, shape, whole_packs>(job, (warpgroup - 1) / shape.rows, (warpgroup - 1) % shape.rows);
    }
}
#else
constexpr int thread_limit(size_t /*shape*/) { return kWarpSize; }

template <class T, TileShape shape, bool whole_packs>
__device__ void run_block(const Job& /*job*/) {
    __trap();
}
#endif

template <class T, size_t shape, bool whole_packs>
__global__ void __launch_bounds__(thread_limit(shape), 1)
    multiply_and_finish(const __grid_constant__ Job job) {
    run_block<T, kTileShapes[shape], whole_packs>(job);
}

template <class T, size_t index = 0>
const void* find_kernel(TileShape shape, bool whole_packs) {
    constexpr TileShape kShape = kTileShapes[index];
    if constexpr (index + 1 < std::size(kTileShapes)) {
        if (shape != kShape) return find_kernel<T, index + 1>(shape, whole_packs);
    }
    return reinterpret_cast<const void*>(whole_packs ? multiply_and_finish<T, index, true>
                                                     : multiply_and_finish<T, index, false>);
}

}  // namespace

const void* kernel_for(DType dtype, TileShape shape, bool whole_packs) {
    return dtype == dtype::Float16() ? find_kernel<__half>(shape, whole_packs)
                                     : find_kernel<__nv_bfloat16>(shape, whole_packs);
}

}  // namespace rondo::cuda::fused
