// The resident kernel, compiled once per format and route.
//
// Product warps know the warp shape and not the cell; cell warps know the cell and not the shape. Each side
// branches to its own instantiation at entry, so the amount of code is their sum and not their product.
#include <cooperative_groups.h>

#include <utility>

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

/// A block starts with 168 registers a thread.
constexpr int kProductRegisters = 200;
constexpr int kCellRegisters = 104;

template <Format format, Route route, size_t index>
__device__ __forceinline__ bool run_if_chosen(const Job& job) {
    constexpr WarpShape shape = shapes_of(route)[index];
    if constexpr (is_compiled(shape, format, route, kArchitecture)) {
        if (job.team.shape.rows != shape.rows || job.team.shape.depth != shape.depth) return false;
        ProductWarp<format, route, shape, kArchitecture>(job).run();
        return true;
    }
    return false;
}

template <Format format, Route route, size_t... index>
__device__ __forceinline__ void run_product_warp(const Job& job, std::index_sequence<index...> /*shapes*/) {
    if constexpr (kArchitecture == 90)
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kProductRegisters));
    if (threadIdx.x < job.team.product_threads()) (run_if_chosen<format, route, index>(job) || ...);
}

template <class Config>
using Cells = std::conditional_t<Config::kRoute.backward(), BackwardCells<Config>, ForwardCells<Config>>;

template <Format format, Route route, class Cell, int rows>
__device__ __forceinline__ void run_rows(const Job& job) {
    job.has_options ? Cells<CellConfig<format, route, Cell, rows, true>>(job).run()
                    : Cells<CellConfig<format, route, Cell, rows, false>>(job).run();
}

template <Format format, Route route, class Cell>
__device__ __forceinline__ void run_cell(const Job& job) {
    job.team.thread_rows == 1 ? run_rows<format, route, Cell, 1>(job) : run_rows<format, route, Cell, 2>(job);
}

template <Format format, Route route>
__device__ __forceinline__ void run_cell_warp(const Job& job) {
    if constexpr (kArchitecture == 90)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCellRegisters));
    if constexpr (route.bounded()) RowBounds::find(job);
    if (threadIdx.x >= kProductThreads + job.team.groups * job.team.group_threads) return;
    // As a call, which the compiler may otherwise choose, a cell takes three times as long.
    with_cell(job.cell,
              [&]<class Cell>() __attribute__((always_inline)) { run_cell<format, route, Cell>(job); });
}

template <Route route>
__device__ void start_team(const Team& team) {
    // The padding of operands, partial sums and states must be zero, and nothing writes it later.
    clear_shared(kBarrierBytes, team.weights_offset);
#if __CUDA_ARCH__ >= 900
    if constexpr (route.clustered()) {
        ClusterSignal::initialize(kMostTiles);
        return cooperative_groups::this_cluster().sync();
    }
#endif
    __syncthreads();
}

/// A block waits for all that is sent to it, so none can exit with a message on its way.
template <Format format, Flow flow, Exchange exchange>
__global__ void __launch_bounds__(kThreads, 1) resident_kernel(const __grid_constant__ Job job) {
    constexpr Route route{flow, exchange};
    if constexpr (kArchitecture >= (route.clustered() ? 90 : 80)) {
        start_team<route>(job.team);
        wait_for_earlier_kernels();
        if (threadIdx.x < kProductThreads) {
            run_product_warp<format, route>(job, std::make_index_sequence<std::tuple_size_v<WarpShapes>>{});
        } else {
            run_cell_warp<format, route>(job);
        }
    }
}

template <Format format, size_t index>
const void* kernel_if_any() {
    constexpr Route route = kRoutes[index];
    if constexpr (route.exists_in(format))
        return reinterpret_cast<const void*>(resident_kernel<format, route.flow, route.exchange>);
    return nullptr;
}

template <Format format, size_t... index>
const void* find_kernel(Route route, std::index_sequence<index...> /*routes*/) {
    const void* const kernels[] = {kernel_if_any<format, index>()...};
    return kernels[std::ranges::find(kRoutes, route) - kRoutes.begin()];
}

}  // namespace

template <Format format>
const void* kernel_address(Route route) {
    return find_kernel<format>(route, std::make_index_sequence<kRoutes.size()>{});
}

template const void* kernel_address<Format::RONDO_FORMAT>(Route);

}  // namespace rondo::cuda::resident
