#include "cuda/pair.cuh"
#include "cuda/state.cuh"
#include "cuda/thin_products/gather.cuh"
#include "cuda/thin_products/job.h"
#include "cuda/warp_sums.cuh"

namespace rondo::cuda::thin {
namespace {

/// Where a block's warps leave their sums for each other.
__device__ float* shared_partials() {
    __shared__ __align__(16) float partials[kWarps * kThreads];
    return partials;
}

/// A block's tile of a product. The columns of b take the place of weight rows, and the result's rows that of
/// batch rows. A line outside the matrices repeats their last; its results are dropped.
template <Format format>
struct Block {
    using Element = ElementOf<format>;
    static constexpr int kPanelDepth = kPanelBytes / sizeof(Element);

    const Matmul& product;
    int m, n, k, first_row, first_column;

    __device__ __forceinline__ Block(const Matmul& given, unsigned index, Tile tile)
        : product(given),
          m(given.m),
          n(given.n),
          k(given.k),
          first_row(index / ceil_div(n, tile.columns) * tile.rows),
          first_column(index % ceil_div(n, tile.columns) * tile.columns) {}

    __device__ static int warp() { return threadIdx.x / kWarpSize; }
    __device__ static int own_depth() { return fragment_quarter() * kPanelDepth / 4; }
    __device__ static const Element* at(const View& matrix, int row, int column) {
        return reinterpret_cast<const Element*>(matrix.data) + row * matrix.row_stride + column;
    }
};

/// Tiles of a·b or a·bᵀ.
template <Format format, bool transpose_b>
class WarpTiles : Block<format> {
    using Base = Block<format>;
    using Base::at, Base::first_column, Base::first_row, Base::k, Base::kPanelDepth, Base::m, Base::n,
        Base::product;
    using Element = ElementOf<format>;
    using Partials = WarpSums<format, 1, kWarpTile.rows / kFragmentBatch>;
    static constexpr int kThreadRows = kWarpTile.rows / 4;
    static_assert(kWarpTile.rows * kWarpTile.columns == kThreads);

public:
    __device__ __forceinline__ WarpTiles(const Product& given, int index)
        : Base(given, index,
               given.form == Form::SHARED_DEPTH ? Tile{kWarpTile.rows, kWarpTile.columns}
                                                : Tile{kWholeDepthTile.rows, kWholeDepthTile.columns}),
          m_shares_depth(given.form == Form::SHARED_DEPTH) {
        if (m_shares_depth) return;
        first_row += Base::warp() % 2 * kWarpTile.rows;
        first_column += Base::warp() / 2 * kWarpTile.columns;
    }

    __device__ __forceinline__ void run() const {
        const int share = m_shares_depth ? round_up(ceil_div(k, kWarps), kPanelDepth) : k;
        const int begin = m_shares_depth ? Base::warp() * share : 0;
        const int row = first_row + threadIdx.x / kWarpTile.columns,
                  column = first_column + threadIdx.x % kWarpTile.columns;
        const bool inside = m_shares_depth && row < m && column < n;
        Loaded<Element> before;
        wait_for_earlier_kernels();
        if (first_row >= m || first_column >= n) return;
        if (inside && product.accumulate) before.read(product.c, row, column);
        const Partials sums = multiply(begin, min(begin + share, k));
        if (m_shares_depth) {
            const float total = add_warps(sums, before.value());
            if (inside) write_state<Element>(product.c, row, column, total);
        } else {
            sizeof(Element) == 4 || product.c.dtype == DTypeEnum::Float32 ? write<float>(sums)
                                                                          : write<Element>(sums);
        }
    }

private:
    __device__ static int row_in_tile(int index) {
        return index / 2 * kFragmentBatch + 2 * fragment_quarter() + index % 2;
    }

    __device__ __forceinline__ Partials multiply(int begin, int end) const {
        const int column = min(first_column + 2 * fragment_line(), n - 2);
        Partials sums;
#pragma unroll 1
        for (int start = begin; start < end; start += kPanelsInFlight * kPanelDepth) {
            Gathered<Element, 2> gathered[kPanelsInFlight];
            uint4 loaded[Partials::kLines][kPanelsInFlight];
#pragma unroll
            for (int panel = 0; panel < kPanelsInFlight; ++panel) {
                // The depth is whole packs, so one test serves all of a thread's rows.
                const int depth = start + panel * kPanelDepth + Base::own_depth();
                if (!transpose_b)
                    gathered[panel].load(at(product.b, 0, column), product.b.row_stride, depth,
                                         depth < end ? depth + kPack : depth);
#pragma unroll
                for (int line = transpose_b ? 0 : 2; line < Partials::kLines; ++line) {
                    const int row = min(first_row + (line - 2) * kFragmentBatch + fragment_line(), m - 1);
                    loaded[line][panel] = load_if(depth < end, line < 2 ? at(product.b, column + line, depth)
                                                                        : at(product.a, row, depth));
                }
            }
#pragma unroll
            for (int index = 0; !transpose_b && index < 2 * kPanelsInFlight; ++index)
                loaded[index % 2][index / 2] = gathered[index / 2].column(index % 2);
            sums.add(loaded);
        }
        return sums;
    }

    /// Each thread gets one result of the tile.
    __device__ __forceinline__ static float add_warps(const Partials& sums, float total) {
        auto& partials =
            *reinterpret_cast<float2(*)[kWarps][kWarpTile.rows][kWarpTile.columns / 2]>(shared_partials());
#pragma unroll
        for (int index = 0; index < kThreadRows; ++index)
            partials[Base::warp()][row_in_tile(index)][fragment_line()] =
                sums.of[0][index / 2].row[index % 2];
        __syncthreads();
#pragma unroll
        for (const auto& of_warp : partials) total += (&of_warp[0][0].x)[threadIdx.x];
        return total;
    }

    template <class Result>
    __device__ __forceinline__ void write(const Partials& sums) const {
        const int column = first_column + 2 * fragment_line();
#pragma unroll
        for (int index = 0; index < kThreadRows; ++index) {
            const int row = first_row + row_in_tile(index);
            if (row >= m || column >= n) continue;
            auto& place = reinterpret_cast<Pair<Result>&>(product.c.template at<Result>(0, row, column));
            const Pair<Result> before = product.accumulate ? place : Pair<Result>::of(0, 0);
            const float2 two = sums.of[0][index / 2].row[index % 2];
            place = Pair<Result>::of(before[0] + two.x, before[1] + two.y);
        }
    }

    bool m_shares_depth;
};

/// A thread has eight columns, in runs of 16 bytes that lie beside those of its neighbours. Each batch
/// fragment has every other row.
template <Format format>
class ShortDepth : Block<format> {
    using Base = Block<format>;
    using Base::at, Base::first_column, Base::first_row, Base::k, Base::kPanelDepth, Base::m, Base::n,
        Base::product;
    using Element = ElementOf<format>;
    using Totals = WarpSums<format, kPack / 2, 2>;
    static constexpr int kRun = sizeof(uint4) / sizeof(Element), kRuns = kPack / kRun;

public:
    __device__ __forceinline__ ShortDepth(const Matmul& given, int index)
        : Base(given, index, {kShortDepthTile.rows, kShortDepthTile.columns}) {}

    __device__ __forceinline__ void run() const {
        const int warp_row = first_row + Base::warp() * 2 * kFragmentBatch;
        wait_for_earlier_kernels();
        if (warp_row >= m) return;
        const Totals sums = multiply(at(product.a, 0, min(warp_row + 2 * fragment_line(), m - 2)));
        // The matrices are whole packs, so a thread's four rows are all inside or all outside.
        const int row = warp_row + 4 * fragment_quarter();
#pragma unroll
        for (int run = 0; run < kRuns; ++run) {
            if (row >= m || column_of(run) >= n) return;
            sizeof(Element) == 4 || product.c.dtype == DTypeEnum::Float32 ? write<float>(sums, row, run)
                                                                          : write<Element>(sums, row, run);
        }
    }

private:
    __device__ int column_of(int run) const { return first_column + (8 * run + fragment_line()) * kRun; }

    __device__ __forceinline__ Totals multiply(const Element* of_a) const {
        Totals sums;
#pragma unroll 1
        for (int depth = Base::own_depth(); depth - Base::own_depth() < k; depth += kPanelDepth) {
            Gathered<Element, 2> rows;
            Gathered<Element, kRun> runs[kRuns];
            rows.load(of_a, product.a.row_stride, depth, k);
#pragma unroll
            for (int run = 0; run < kRuns; ++run)
                runs[run].load(at(product.b, 0, min(column_of(run), n - kRun)), product.b.row_stride, depth,
                               k);
            uint4 loaded[Totals::kLines][1];
#pragma unroll
            for (int line = 0; line < Totals::kLines; ++line)
                loaded[line][0] =
                    line < kPack ? runs[line / kRun].column(line % kRun) : rows.column(line - kPack);
            sums.add(loaded);
        }
        return sums;
    }

    template <class Result>
    __device__ __forceinline__ void write(const Totals& sums, int first, int run) const {
        struct alignas(16) Run {
            Result value[kRun];
        } runs[4] = {};
        const auto place = [&](int row) -> auto& {
            return reinterpret_cast<Run&>(product.c.template at<Result>(0, first + row, column_of(run)));
        };
#pragma unroll
        for (int row = 0; product.accumulate && row < 4; ++row) runs[row] = place(row);
#pragma unroll
        for (int row = 0; row < 4; ++row) {
#pragma unroll
            for (int index = 0; index < kRun; ++index) {
                const float2 two = sums.of[(run * kRun + index) / 2][row % 2].row[row / 2];
                Result& value = runs[row].value[index];
                value = convert<Result>(convert<float>(value) + (index % 2 == 0 ? two.x : two.y));
            }
            place(row) = runs[row];
        }
    }
};

/// Each eight threads take a row at a time.
template <class Element>
class Fold {
    static constexpr int kColumns = kFoldBytes / sizeof(Element),
                         kOwnColumns = sizeof(uint4) / sizeof(Element);
    static constexpr int kRowThreads = kColumns / kOwnColumns, kRows = kThreads / kRowThreads,
                         kRowsInFlight = 8;

public:
    __device__ __forceinline__ Fold(const RowFold& fold, unsigned index)
        : m_fold(fold),
          m_step(index / ceil_div<unsigned>(fold.columns, kColumns)),
          m_first_column(index % ceil_div<unsigned>(fold.columns, kColumns) * kColumns) {}

    __device__ __forceinline__ void run() const {
        float sums[kOwnColumns] = {};
        add_rows(sums);
        float* const partials = shared_partials();
#pragma unroll
        for (int index = 0; index < kOwnColumns; ++index)
            partials[threadIdx.x * kOwnColumns + index] = sums[index];
        __syncthreads();
        const int column = m_first_column + threadIdx.x;
        if (threadIdx.x >= kColumns || column >= m_fold.columns) return;
        float total = 0;
#pragma unroll
        for (int row = 0; row < kRows; ++row) total += partials[row * kColumns + threadIdx.x];
        store<Platform>(m_fold.destination, 0, m_step * m_fold.destination.step_stride + column, total);
    }

private:
    __device__ __forceinline__ void add_rows(float* sums) const {
        const int column = m_first_column + threadIdx.x % kRowThreads * kOwnColumns;
        const int rows = column < m_fold.columns ? m_fold.source_rows : 0;
        const Element* const first = &m_fold.source.template at<Element>(m_step, 0, column);
        wait_for_earlier_kernels();
#pragma unroll 1
        for (int start = threadIdx.x / kRowThreads; start < rows; start += kRows * kRowsInFlight) {
            uint4 loaded[kRowsInFlight];
#pragma unroll
            for (int index = 0; index < kRowsInFlight; ++index) {
                const int row = start + index * kRows;
                loaded[index] = load_if(row < rows, first + row * m_fold.source.row_stride);
            }
            const auto* const pairs = reinterpret_cast<const Pair<Element>*>(loaded);
#pragma unroll
            for (int index = 0; index < kRowsInFlight * kOwnColumns; ++index)
                sums[index % kOwnColumns] += pairs[index / 2][index % 2];
        }
    }

    const RowFold& m_fold;
    int m_step, m_first_column;
};

__device__ __forceinline__ void run_fold(const RowFold& fold, int block) {
    switch (fold.source.dtype) {
        case DTypeEnum::Float16: return Fold<__half>(fold, block).run();
        case DTypeEnum::BFloat16: return Fold<__nv_bfloat16>(fold, block).run();
        default: return Fold<float>(fold, block).run();
    }
}

/// Calls action(part, the block's index within it).
template <class Part, int capacity>
__device__ __forceinline__ void with_part(const Parts<Part, capacity>& parts, int block, auto action) {
    int index = 0;
#pragma unroll
    for (int earlier = 0; earlier + 1 < capacity; ++earlier)
        index += earlier < parts.count && block >= parts.end_blocks[earlier] ? 1 : 0;
    action(parts.parts[index], block - parts.blocks_before(index));
}

template <Format format>
__global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    thin_products_kernel(const __grid_constant__ Job job) {
    let_next_kernel_start();
    if (blockIdx.x < job.folds.blocks())
        return with_part(job.folds, blockIdx.x,
                         [](const RowFold& fold, int block) { run_fold(fold, block); });
    with_part(job.products, blockIdx.x - job.folds.blocks(), [](const Product& product, int block) {
        if (product.transpose_a) return ShortDepth<format>(product, block).run();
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
