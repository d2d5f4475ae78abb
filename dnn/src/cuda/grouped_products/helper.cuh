// The warps between the producer and the consumers.
#pragma once

#include "cuda/grouped_products/stages.cuh"
#include "cuda/tf32.cuh"

namespace rondo::cuda::grouped {

/// wgmma takes a 32-bit b only along the depth, so a warp transposes a box of any other in place. For an
/// exact product it also splits the box. A lane has two squares of 4 by 4, along diagonals, so that no banks
/// conflict.
template <Format format, int width, bool transposes>
__device__ __forceinline__ void prepare_box(Stage<format, width>& stage, int box) {
    const int start = box * box_size(format) * kBoxRowBytes, across = lane_index() % 8;
    const auto chunk = [&](int part, int row, int index) -> uint4& {
        return reinterpret_cast<uint4&>(stage.b[part][start + swizzled(row, index)]);
    };
    const auto down = [&](int square) { return across ^ (lane_index() / 8 + 4 * square); };
    uint4 squares[2][4];
#pragma unroll
    for (int index = 0; index < 8; ++index)
        squares[index / 4][index % 4] = chunk(0, 4 * down(index / 4) + index % 4, across);
    __syncwarp();
#pragma unroll
    for (int index = 0; index < 8; ++index) {
        const int line = index % 4;
        const uint4(&rows)[4] = squares[index / 4];
        const uint4 values =
            transposes ? uint4{(&rows[0].x)[line], (&rows[1].x)[line], (&rows[2].x)[line], (&rows[3].x)[line]}
                       : rows[line];
        const int row = 4 * (transposes ? across : down(index / 4)) + line;
        const int place = transposes ? down(index / 4) : across;
        if constexpr (format == Format::FLOAT32) {
            const Tf32Parts parts(values);
            chunk(0, row, place) = parts.high;
            chunk(1, row, place) = parts.low;
        } else {
            chunk(0, row, place) = values;
        }
    }
}

template <Format format>
__device__ bool needs_helpers(const Product& product) {
    return format == Format::FLOAT32 || (format == Format::TF32 && !product.b_along_depth);
}

/// The warps take the boxes in turn, from one slab on to the next.
template <Format format, int width>
__device__ __forceinline__ void help(const Product& product, int block, int helper) {
    using Slab = Stage<format, width>;
    Fixed& fixed = Fixed::get();
    Cursor<Slab::kCount> cursor;
    int box = helper;
    Item::for_each(product, block, [&](const Item& item) {
        const int boxes = ceil_div(min(width, product.n - item.column), box_size(format));
#pragma unroll 1
        for (int slab = item.first_slab; slab < item.end_slab; ++slab, cursor.advance(), box -= boxes) {
            wait_for_lap(fixed.full[cursor.stage], cursor.lap);
            Slab& stage = Slab::at(cursor.stage);
#pragma unroll 1
            for (; box < boxes; box += kHelperWarps) {
                format == Format::FLOAT32&& product.b_along_depth
                    ? prepare_box<format, width, false>(stage, box)
                    : prepare_box<format, width, true>(stage, box);
            }
            ptx::fence_proxy_async(ptx::space_shared);
            // Every lane has written, and racecheck lets none speak for another.
            ptx::mbarrier_arrive(&fixed.ready[cursor.stage]);
        }
    });
}

}  // namespace rondo::cuda::grouped
