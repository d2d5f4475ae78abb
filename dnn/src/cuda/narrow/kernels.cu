// The narrow and solo kernels, compiled once per format.
#include <cooperative_groups.h>

#include <utility>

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

/// The operand's padding must be zero, and nothing writes it later.
__device__ inline void clear_operand(int first, int bytes) {
    for (int offset = threadIdx.x * sizeof(uint4); offset < bytes; offset += blockDim.x * sizeof(uint4))
        shared_at<uint4>(shared_address(first + offset)) = {};
}

/// A block waits for all that is sent to it, so none can exit with a message on its way.
template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kMostWarps* kWarpSize)
    narrow_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ >= 900
    constexpr WarpShape shape = kWarpShapes[index];
    using Product = ClusterProduct<ElementOf<format>, Cell::kShape.gates, shape, backward>;
    clear_operand(kBarrierBytes, 2 * shape.rows * shape.row_bytes(backward));
    ClusterSignal::initialize(1);
    cooperative_groups::this_cluster().sync();
    wait_for_earlier_kernels();
    if (Product::Place::first_unit_of_warp() < job.plane) Warp<format, backward, Cell, Product>(job).run();
#endif
}

template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kMostWarps* kWarpSize) solo_kernel(const __grid_constant__ Job job) {
    constexpr BlockShape shape = kBlockShapes[index];
    clear_operand(0, shape.shared_bytes(Cell::kShape.gates));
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

template <Format format, class Cell, class Shape, size_t... index>
const void* find_kernel(bool backward, Shape shape, std::index_sequence<index...> /*shapes*/) {
    const void* const kernels[][2] = {{kernel_if_any<format, false, Cell, Shape, index>(),
                                       kernel_if_any<format, true, Cell, Shape, index>()}...};
    return kernels[std::ranges::find(all_like(shape), shape) - all_like(shape).begin()][backward ? 1 : 0];
}

}  // namespace

template <Format format, class Shape>
const void* kernel_address(recurrent::CellKind cell, bool backward, Shape shape) {
    constexpr auto kShapes = std::make_index_sequence<all_like(Shape{}).size()>{};
    if (cell == recurrent::CellKind::RNN) return find_kernel<format, cells::Rnn>(backward, shape, kShapes);
    return cell == recurrent::CellKind::GRU ? find_kernel<format, cells::Gru>(backward, shape, kShapes)
                                            : find_kernel<format, cells::Lstm>(backward, shape, kShapes);
}

template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, WarpShape);
template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, BlockShape);

}  // namespace rondo::cuda::narrow
