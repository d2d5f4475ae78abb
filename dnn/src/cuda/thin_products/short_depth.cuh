#pragma once

#include "cuda/thin_products/block.cuh"
#include "cuda/thin_products/gather.cuh"
#include "cuda/warp_sums.cuh"

namespace rondo::cuda::thin {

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

}  // namespace rondo::cuda::thin
