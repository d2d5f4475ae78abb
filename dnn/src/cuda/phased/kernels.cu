// The phased kernel, compiled once per dtype. Product warps know the format and cell warps the cell, so the
// amount of code is their sum and not their product.
#include "cuda/phased/cell_warps.cuh"
#include "cuda/phased/product_warps.cuh"

namespace rondo::cuda::phased {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr int kArchitecture = 90;
#else
constexpr int kArchitecture = 80;
#endif

/// A block starts with 128 registers a thread.
constexpr int kProductRegisters = 176;
constexpr int kCellRegisters = 80;

template <Format format, bool backward>
__device__ __forceinline__ void run_product(const Job& job) {
    const int last = job.plan.stage_count - 1;
    const int stage = static_cast<int>(blockIdx.x) < job.division.stages[last].tiling.first_block ? 0 : last;
    const Tiling& tiling = job.division.stages[stage].tiling;
    if (static_cast<int>(blockIdx.x) >= tiling.first_block + tiling.blocks()) return;
    if constexpr (format == Format::FLOAT32) {
        if (job.division.format == Format::TF32)
            return ProductWarps<Format::TF32, backward, kArchitecture>(job, stage).run();
    }
    ProductWarps<format, backward, kArchitecture>(job, stage).run();
}

/// The Float32 kernel also runs TF32, whose cells are the same. LayerNormLSTM has its own, or the other cells
/// would make it spill.
template <Format format, bool backward, bool has_norms>
__global__ void __launch_bounds__(kThreads, 1) phased_kernel(const __grid_constant__ Job job) {
    if (threadIdx.x < kRoleThreads) {
        if constexpr (kArchitecture == 90)
            asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kProductRegisters));
        run_product<format, backward>(job);
    } else {
        if constexpr (kArchitecture == 90)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCellRegisters));
        CellWarps<ElementOf<format>, backward, has_norms>(job).run();
    }
}

}  // namespace

template <Format format>
const void* kernel_address(bool backward, bool has_norms) {
    void (*const kernels[2][2])(Job) = {
        {phased_kernel<format, false, false>, phased_kernel<format, false, true>},
        {phased_kernel<format, true, false>, phased_kernel<format, true, true>}};
    return reinterpret_cast<const void*>(kernels[backward][has_norms]);
}

template const void* kernel_address<Format::RONDO_FORMAT>(bool, bool);

}  // namespace rondo::cuda::phased
