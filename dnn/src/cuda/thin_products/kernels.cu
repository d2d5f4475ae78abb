#include "cuda/thin_products/fold.cuh"
#include "cuda/thin_products/short_depth.cuh"
#include "cuda/thin_products/warp_tiles.cuh"

namespace rondo::cuda::thin {
namespace {

template <Format format>
__global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    thin_products_kernel(const __grid_constant__ Job job) {
    let_next_kernel_start();
    if (blockIdx.x < job.folds.blocks())
        return job.folds.with_part(blockIdx.x, [](const RowFold& fold, int block) { run_fold(fold, block); });
    job.products.with_part(blockIdx.x - job.folds.blocks(), [](const Product& product, int block) {
        if (product.transpose_a) return ShortDepth<format>(product, block).run();
        if (product.ragged) return WarpTiles<format, true, true>(product, block).run();
        product.transpose_b ? WarpTiles<format, true>(product, block).run()
                            : WarpTiles<format, false>(product, block).run();
    });
}

}  // namespace

const void* kernel_address(Format format) {
    return with_format(
        format, [&]<Format chosen>() { return reinterpret_cast<const void*>(thin_products_kernel<chosen>); });
}

}  // namespace rondo::cuda::thin
