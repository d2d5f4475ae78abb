#pragma once

#include "cuda/pair.cuh"
#include "cuda/state.cuh"
#include "cuda/thin_products/block.cuh"
#include "cuda/thin_products/gather.cuh"
#include "cuda/warp_sums.cuh"

namespace rondo::cuda::thin {

/// Tiles of a·b or a·bᵀ.
template <Format format, bool transpose_b, bool ragged = false>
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
               shares_depth(given) ? Tile{kWarpTile.rows, kWarpTile.columns}
                                   : Tile{kWholeDepthTile.rows, kWholeDepthTile.columns}),
          m_shares_depth(shares_depth(given)) {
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
    __device__ static bool shares_depth(const Product& given) {
        return !transpose_b || given.form == Form::SHARED_DEPTH;
    }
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
            RaggedLoad<Element> pieces[Partials::kLines][kPanelsInFlight];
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
                    const Element* const first =
                        line < 2 ? at(product.b, column + line, depth) : at(product.a, row, depth);
                    if (ragged && line >= 2) {
                        pieces[line][panel].start(first, end - depth);
                    } else {
                        loaded[line][panel] = load_if(depth < end, first);
                    }
                }
            }
#pragma unroll
            for (int index = 0; !transpose_b && index < 2 * kPanelsInFlight; ++index)
                loaded[index % 2][index / 2] = gathered[index / 2].column(index % 2);
            if constexpr (ragged) join_pieces<2>(pieces, loaded);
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

}  // namespace rondo::cuda::thin
