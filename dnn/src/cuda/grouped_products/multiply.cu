#include "cuda/grouped_products/job.h"
#include "cuda/platform.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/grouped_products/consumer.cuh"
#include "cuda/grouped_products/helper.cuh"
#endif

namespace rondo::cuda::grouped {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr int kThreadLimit = kMultiplyThreads;

/// Calls `action.operator()<width>()`.
template <Format format, size_t index = 0>
__device__ __forceinline__ void with_width(int width, auto action) {
    if constexpr (index < std::size(kTileWidths)) {
        constexpr int kWidth = kTileWidths[index];
        if constexpr (has_width(format, kWidth)) {
            if (width == kWidth) return action.template operator()<kWidth>();
        }
        with_width<format, index + 1>(width, action);
    }
}

/// Each warp reads a little of it, so that the misses of the constant cache come together.
__device__ __forceinline__ void warm_constants(const Product& product) {
    constexpr int kWords = sizeof(Product) / sizeof(int), kWarps = kMultiplyThreads / kWarpSize;
    const int word =
        reinterpret_cast<const int*>(&product)[threadIdx.x / kWarpSize * (kWords - 1) / (kWarps - 1)];
    Fixed::get().strips[0].sums[0][threadIdx.x / kWarpSize] = __int_as_float(word);
}

template <Format format>
__device__ __forceinline__ void run_block(const Term* terms, const Product& product, int block) {
    let_next_kernel_start();
    Fixed::get().initialize<format>();
    warm_constants(product);
    if (threadIdx.x == kWarpSize) {
        for (const CUtensorMap* map : {&terms->a, &terms->b})
            asm volatile("prefetch.tensormap [%0];" ::"l"(map));
    }
    __syncthreads();
    // The shuffle shows the compiler that a warp's lanes agree.
    const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0), group = warp / kGroupWarps;
    const auto play = [&](auto role) {
        wait_for_earlier_kernels();
        with_width<format>(product.width, role);
    };
    if (group == 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
        if (warp > 0) {
            if constexpr (element_bytes(format) == 4) {
                if (needs_helpers<format>(product))
                    play([&]<int width>() { help<format, width>(product, block, warp - 1); });
            }
        } else if (is_elected()) {
            play([&]<int width>() { produce<format, width>(terms, product, block); });
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 208;");
        play([&]<int width>() { consume<format, width>(product, block, group - 1); });
    }
}
#else
constexpr int kThreadLimit = kWarpSize;

template <Format format>
__device__ void run_block(const Term* /*terms*/, const Product& /*product*/, int /*block*/) {
    __trap();
}
#endif

template <Format format>
__global__ void __launch_bounds__(kThreadLimit, 1) multiply_group(const __grid_constant__ MultiplyJob job) {
    job.products.with_part(blockIdx.x, [&](const Product& product, int block) {
        run_block<format>(job.terms + product.first_term, product, block);
    });
}

}  // namespace

const void* multiply_kernel(Format format) {
    return with_format(
        format, [&]<Format chosen>() { return reinterpret_cast<const void*>(multiply_group<chosen>); });
}

}  // namespace rondo::cuda::grouped
