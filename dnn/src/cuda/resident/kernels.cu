// The resident kernel, compiled once per format and pass.
//
// Product warps know the warp shape and not the cell; cell warps know the cell and not the shape. Each side
// branches to its own instantiation at entry, so the amount of code is their sum and not their product.
#include <cooperative_groups.h>

#include <utility>

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/cells/rnn.h"
#include "cuda/resident/backward_cells.cuh"
#include "cuda/resident/forward_cells.cuh"
#include "cuda/resident/product_warps.cuh"

#if __CUDA_ARCH__ == 900 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#error "Build Hopper code for 90a, not 90: the resident kernel moves registers between warps."
#endif

namespace rondo::cuda::resident {
namespace {

#ifdef __CUDA_ARCH__
constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
constexpr int kArchitecture = 0;
#endif

/// A block starts with 128 registers a thread; the two sides must add up to twice that.
constexpr int kProductRegisters = 184;
constexpr int kCellRegisters = 72;

template <size_t index>
constexpr int kShapeRows = kWarpShapes[index].rows;
template <size_t index>
constexpr int kShapeDepth = kWarpShapes[index].depth;

template <Format format, bool backward, size_t index>
__device__ __forceinline__ void run_if_chosen(const Job& job) {
    if constexpr (is_compiled({kShapeRows<index>, kShapeDepth<index>}, format, backward, kArchitecture)) {
        if (job.team.shape == index)
            ProductWarp<format, backward, kShapeRows<index>, kShapeDepth<index>>(job).run();
    }
}

template <Format format, bool backward, size_t... index>
__device__ __forceinline__ void run_product_warp(const Job& job, std::index_sequence<index...> /*shapes*/) {
    if constexpr (kArchitecture == 90)
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kProductRegisters));
    if (threadIdx.x < job.team.product_threads()) (run_if_chosen<format, backward, index>(job), ...);
}

template <class Element, bool backward, class Cell>
__device__ __forceinline__ void run_cell(const Job& job) {
    std::conditional_t<backward, BackwardCells<Element, Cell>, ForwardCells<Element, Cell>>(job).run();
}

template <class Element, bool backward>
__device__ __forceinline__ void run_cell_warp(const Job& job) {
    if constexpr (kArchitecture == 90)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCellRegisters));
    if (threadIdx.x >= kProductWarps * kWarpSize + job.team.groups * job.team.group_threads) return;
    switch (job.cell) {
        case recurrent::CellKind::RNN: return run_cell<Element, backward, cells::Rnn>(job);
        case recurrent::CellKind::GRU: return run_cell<Element, backward, cells::Gru>(job);
        default: return run_cell<Element, backward, cells::Lstm>(job);
    }
}

__device__ void synchronize_team([[maybe_unused]] const Team& team) {
#if __CUDA_ARCH__ >= 900
    if (team.exchange == Exchange::CLUSTER) return cooperative_groups::this_cluster().sync();
#endif
    __syncthreads();
}

constexpr size_t kShapeCount = kWarpShapes.size();

template <Format format, bool backward>
__global__ void __launch_bounds__(kThreads, 1) resident_kernel(const __grid_constant__ Job job) {
    // Padding in the operands and states must be zero, and nothing writes it later.
    for (int offset = threadIdx.x * kMessageBytes; offset < job.team.barriers_offset;
         offset += kThreads * kMessageBytes)
        shared_at<uint4>(offset) = {};
    Channel<backward>(job).initialize();
    synchronize_team(job.team);
    wait_for_earlier_kernels();

    // A block waits for all that is sent to it, so none can exit with a message on its way.
    if (threadIdx.x < kProductWarps * kWarpSize) {
        run_product_warp<format, backward>(job, std::make_index_sequence<kShapeCount>{});
    } else {
        run_cell_warp<ElementOf<format>, backward>(job);
    }
}

}  // namespace

template <Format format, bool backward>
const void* kernel_address() {
    return reinterpret_cast<const void*>(resident_kernel<format, backward>);
}

template const void* kernel_address<Format::RONDO_RESIDENT_FORMAT, false>();
template const void* kernel_address<Format::RONDO_RESIDENT_FORMAT, true>();

}  // namespace rondo::cuda::resident
