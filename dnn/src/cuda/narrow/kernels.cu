// The narrow and solo kernels, compiled once per format.
#include <cooperative_groups.h>

#include "cuda/find_kernel.h"
#include "cuda/narrow/backward_warp.cuh"
#include "cuda/narrow/block_product.cuh"
#include "cuda/narrow/forward_warp.cuh"

#if __CUDA_ARCH__ >= 900
#include "cuda/narrow/cluster_product.cuh"
#endif

namespace rondo::cuda::narrow {
namespace {

template <Format format, bool backward, class Cell, class Product>
using Warp =
    std::conditional_t<backward, BackwardWarp<format, Cell, Product>, ForwardWarp<format, Cell, Product>>;

/// A block waits for all that is sent to it, so none can exit with a message on its way.
template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kMostWarps* kWarpSize)
    narrow_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ >= 900
    constexpr WarpShape shape = kWarpShapes[index];
    using Product = ClusterProduct<ElementOf<format>, Cell::kShape.gates, shape, backward>;
    // The operand's padding must be zero, and nothing writes it later.
    clear_shared(kBarrierBytes, kBarrierBytes + 2 * shape.rows * shape.row_bytes(backward));
    ClusterSignal::initialize(1);
    cooperative_groups::this_cluster().sync();
    wait_for_earlier_kernels();
    if (Product::Place::first_unit_of_warp() < job.plane) Warp<format, backward, Cell, Product>(job).run();
#endif
}

template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kMostWarps* kWarpSize) solo_kernel(const __grid_constant__ Job job) {
    constexpr BlockShape shape = kBlockShapes[index];
    clear_shared(0, shape.shared_bytes(Cell::kShape.gates));
    __syncthreads();
    wait_for_earlier_kernels();
    Warp<format, backward, Cell, BlockProduct<ElementOf<format>, Cell::kShape.gates, shape, backward>>(job)
        .run();
}

constexpr const auto& all_like(WarpShape /*shape*/) { return kWarpShapes; }
constexpr const auto& all_like(BlockShape /*shape*/) { return kBlockShapes; }

template <Format format, bool backward, class Cell, class Shape, size_t index>
const void* kernel_if_any() {
    if constexpr (!all_like(Shape{})[index].exists(Cell::kShape.gates)) {
        return nullptr;
    } else if constexpr (std::is_same_v<Shape, WarpShape>) {
        return reinterpret_cast<const void*>(narrow_kernel<format, backward, Cell, index>);
    } else {
        return reinterpret_cast<const void*>(solo_kernel<format, backward, Cell, index>);
    }
}

}  // namespace

template <Format format, class Shape>
const void* kernel_address(recurrent::CellKind cell, bool backward, Shape shape) {
    return find_kernel(cell, backward, all_like(shape), shape, [&]<bool pass, class Cell, size_t index>() {
        return kernel_if_any<format, pass, Cell, Shape, index>();
    });
}

template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, WarpShape);
template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, BlockShape);

}  // namespace rondo::cuda::narrow
