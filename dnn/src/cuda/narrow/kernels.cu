// The narrow kernel, compiled once per format.
#include <cooperative_groups.h>

#include <utility>

#include "cuda/forward_pair.cuh"
#include "cuda/narrow/team.h"

#if __CUDA_ARCH__ >= 900
#include "cuda/narrow/backward_warp.cuh"
#include "cuda/narrow/forward_warp.cuh"
#endif

namespace rondo::cuda::narrow {
namespace {

/// A block waits for all that is sent to it, so none can exit with a message on its way.
template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kMostWarps * 32)
    narrow_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ >= 900
    // The operand's padding must be zero, and nothing writes it later.
    constexpr WarpShape shape = kWarpShapes[index];
    for (int offset = threadIdx.x * kMessageBytes; offset < 2 * shape.rows * shape.row_bytes(backward);
         offset += blockDim.x * kMessageBytes)
        shared_at<uint4>(shared_address(kBarrierBytes + offset)) = {};
    ClusterSignal::initialize(1);
    cooperative_groups::this_cluster().sync();
    wait_for_earlier_kernels();
    if (first_unit_of_warp() < job.plane)
        std::conditional_t<backward, BackwardWarp<format, Cell, shape>, ForwardWarp<format, Cell, shape>>(job)
            .run();
#endif
}

template <Format format, bool backward, class Cell, size_t index>
const void* kernel_if_any() {
    if constexpr (kWarpShapes[index].exists(Cell::kShape.gates))
        return reinterpret_cast<const void*>(narrow_kernel<format, backward, Cell, index>);
    return nullptr;
}

template <Format format, class Cell, size_t... index>
const void* find_kernel(bool backward, WarpShape shape, std::index_sequence<index...> /*shapes*/) {
    const void* const kernels[][2] = {
        {kernel_if_any<format, false, Cell, index>(), kernel_if_any<format, true, Cell, index>()}...};
    return kernels[std::ranges::find(kWarpShapes, shape) - kWarpShapes.begin()][backward ? 1 : 0];
}

}  // namespace

template <Format format>
const void* kernel_address(recurrent::CellKind cell, bool backward, WarpShape shape) {
    constexpr auto kShapes = std::make_index_sequence<kWarpShapes.size()>{};
    if (cell == recurrent::CellKind::RNN) return find_kernel<format, cells::Rnn>(backward, shape, kShapes);
    return cell == recurrent::CellKind::GRU ? find_kernel<format, cells::Gru>(backward, shape, kShapes)
                                            : find_kernel<format, cells::Lstm>(backward, shape, kShapes);
}

template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, WarpShape);

}  // namespace rondo::cuda::narrow
