// The tiled kernel, compiled once per format.
#include <utility>

#include "cuda/tiled/tiling.h"

#if __CUDA_ARCH__ == 900
#include "cuda/tiled/backward_tile.cuh"
#include "cuda/tiled/fetchers.cuh"
#include "cuda/tiled/forward_tile.cuh"
#endif

namespace rondo::cuda::tiled {
namespace {

#if __CUDA_ARCH__ == 900
template <Format format, Variant variant, bool plain>
__device__ __forceinline__ void take_turn(const Turn& turn, Rings<format, variant>& rings) {
    with_cell(variant.cell, [&]<class Cell>() {
        if constexpr (Cell::kShape.gates == variant.gates()) {
            std::conditional_t<variant.backward, BackwardTile<format, variant, Cell, plain>,
                               ForwardTile<format, variant, Cell, plain>>(turn)
                .run(rings);
        }
    });
}

template <Format format, Variant variant>
__device__ __forceinline__ void run_crew(const Job& job, int crew) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    if (crew >= job.tiling.crews) return;
    Rings<format, variant> rings(job.tiling, crew);
    for_each_turn(job, crew, [&](const Turn& turn) {
        turn.is_plain() ? take_turn<format, variant, true>(turn, rings)
                        : take_turn<format, variant, false>(turn, rings);
        turn.announce(crew, false);
    });
}

/// Each crew has a warp that fetches its operands and one that announces its turns. The last also fetches the
/// weights: kept ones come only once, and crews that share a stream of them share an announcer too.
template <Format format, Variant variant>
__device__ __forceinline__ void run_helper(const Job& job, int helper) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    const int crew = helper % kCrews;
    const bool leads = threadIdx.x % kWarpSize == 0;
    Rings<format, variant> rings(job.tiling, crew);
    if (helper < job.tiling.crews && leads) fetch_operands(job, crew, rings.operands);
    if (helper == kCrewWarps - 1 && leads) fetch_weights(job, rings.weights);
    if (helper < kCrews || crew >= job.tiling.crews / job.tiling.group_tiles()) return;
    for_each_turn(job, crew, [&](const Turn& turn) {
        __syncwarp();
        turn.announce(crew, leads);
    });
}
#endif

template <Format format, size_t index>
__global__ void __launch_bounds__(kThreads, 1)
    tiled_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ == 900
    constexpr Variant variant = std::get<index>(kVariants);
    Rings<format, variant>::initialize(job.tiling);
    wait_for_earlier_kernels();
    if (!variant.backward && job.tiling.keeps_weights && threadIdx.x < variant.sum_columns())
        kept_biases()[threadIdx.x] = biases_of(first_turn(job))[threadIdx.x];
    __syncthreads();

    // The shuffle tells the compiler that a warp agrees on this.
    const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0);
    if (warp < kCrews * kCrewWarps) {
        run_crew<format, variant>(job, warp / kCrewWarps);
    } else {
        run_helper<format, variant>(job, warp - kCrews * kCrewWarps);
    }
#endif
}

template <Format format, size_t index>
const void* kernel_if_any() {
    if constexpr (kVariants[index].exists_in(format))
        return reinterpret_cast<const void*>(tiled_kernel<format, index>);
    return nullptr;
}

template <Format format, size_t... index>
const void* find_kernel(Variant variant, std::index_sequence<index...> /*variants*/) {
    const void* const kernels[] = {kernel_if_any<format, index>()...};
    return kernels[std::ranges::find(kVariants, variant) - kVariants.begin()];
}

}  // namespace

template <Format format>
const void* kernel_address(Variant variant) {
    return find_kernel<format>(variant, std::make_index_sequence<kVariants.size()>{});
}

template const void* kernel_address<Format::RONDO_FORMAT>(Variant);

}  // namespace rondo::cuda::tiled
