// The compact kernel, compiled once per format.
#include "cuda/compact/block.h"
#include "cuda/find_kernel.h"

#if __CUDA_ARCH__ >= 900
#include "cuda/compact/backward.cuh"
#include "cuda/compact/forward.cuh"
#endif

namespace rondo::cuda::compact {
namespace {

#if __CUDA_ARCH__ >= 900
template <class Seat>
__device__ __forceinline__ void run_block(const Seat& seat) {
    // The padding of operands and inputs must be zero, and nothing writes it later.
    clear_shared(kBarrierBytes, seat.layout.weights_offset(seat.input_panels()));
    __syncthreads();
    if (seat.job.chained) Chain<Seat>::announce_start();
    wait_for_earlier_kernels();
    if constexpr (Seat::kBackward) {
        BackwardWarp<Seat>(seat).run();
    } else {
        run_forward(seat);
    }
}
#endif

template <Format format, bool backward, class Cell, size_t index>
__global__ void __launch_bounds__(kShapes[index].depth(format) / kWarpUnits * kWarpSize, 1)
    compact_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ >= 900
    constexpr Shape shape = kShapes[index];
    job.sweeps[0].controls ? run_block(Seat<format, Cell, shape, backward, true>(job))
                           : run_block(Seat<format, Cell, shape, backward, false>(job));
#endif
}

template <Format format, bool backward, class Cell, size_t index>
const void* kernel_if_any() {
    if constexpr (kShapes[index].exists(format, Cell::kShape.gates))
        return reinterpret_cast<const void*>(compact_kernel<format, backward, Cell, index>);
    return nullptr;
}

}  // namespace

template <Format format>
const void* kernel_address(recurrent::CellKind cell, bool backward, Shape shape) {
    return find_kernel(cell, backward, kShapes, shape, [&]<bool pass, class Cell, size_t index>() {
        return kernel_if_any<format, pass, Cell, index>();
    });
}

template const void* kernel_address<Format::RONDO_FORMAT>(recurrent::CellKind, bool, Shape);

}  // namespace rondo::cuda::compact
