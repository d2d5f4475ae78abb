// The warps between the producer and the consumers.
#pragma once

#include "cuda/grouped_products/stages.cuh"
#include "cuda/grouped_products/tf32_parts.cuh"
#include "cuda/mma.cuh"
#include "cuda/pair.cuh"

namespace rondo::cuda::grouped {

__device__ inline int helper_warp() { return threadIdx.x / kWarpSize - 1; }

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

template <Format format, int width>
__device__ __forceinline__ void prepare_b(Stage<format, width>& stage, bool along_depth) {
    if (along_depth && format == Format::TF32) return;
#pragma unroll 1
    for (int box = helper_warp(); box < width / box_size(format); box += kHelperWarps)
        along_depth ? prepare_box<format, width, false>(stage, box)
                    : prepare_box<format, width, true>(stage, box);
    ptx::fence_proxy_async(ptx::space_shared);
}

/// The sums over the depth of a warp's worth of the lines of a transposed a. Each eight lanes share eight
/// lines.
template <Format format>
class SumsOfA {
    using Element = ElementOf<format>;
    static constexpr int kBox = box_size(format), kChunkLines = 16 / sizeof(Element);

public:
    __device__ explicit SumsOfA(int quarter) : m_line(quarter * kWarpSize + lane_index()) {}

    __device__ __forceinline__ void add(const std::byte* a) {
        const int first = m_line / 8 * 8;
        const std::byte* const box = a + first / kBox * kBox * kBoxRowBytes;
#pragma unroll
        for (int index = 0; index < 8; ++index) {
            const int run = index / (kBox / 8), depth = index % (kBox / 8) * 8 + lane_index() % 8;
            const uint4 loaded =
                reinterpret_cast<const uint4&>(box[swizzled(depth, first % kBox / kChunkLines + run)]);
            const auto* const pairs = reinterpret_cast<const Pair<Element>*>(&loaded);
#pragma unroll
            for (int line = 0; line < kChunkLines; ++line)
                m_sums[run * kChunkLines + line] += pairs[line / 2][line % 2];
        }
    }

    __device__ __forceinline__ void write(const Product& product, const Item& item) {
        float own = 0;
#pragma unroll
        for (int line = 0; line < 8; ++line) {
#pragma unroll
            for (int distance = 1; distance < 8; distance *= 2)
                m_sums[line] += __shfl_xor_sync(kWholeWarp, m_sums[line], distance);
            if (line == m_line % 8) own = m_sums[line];
        }
        const int line = item.row + m_line;
        const TargetRow row = TargetRow::of(product.sums_of_a, line, line < product.m, item.share);
        row.write(product.sums_of_a, 0, own + row.addend_at(product.sums_of_a, 0));
    }

private:
    /// Of the tile: the one that this lane writes.
    int m_line;
    float m_sums[8] = {};
};

template <Format format, int width>
__device__ __forceinline__ void help(const Product& product, int block) {
    using Slab = Stage<format, width>;
    Fixed& fixed = Fixed::get();
    Cursor<Slab::kCount> cursor;
    Item::for_each(product, block, [&](const Item& item) {
        // The first warp has the most boxes, so the others do this.
        const bool sums_a = product.sums_of_a.destination && item.column == 0 && helper_warp() > 0;
        SumsOfA<format> first(2 * helper_warp() - 2), second(2 * helper_warp() - 1);
#pragma unroll 1
        for (int slab = item.first_slab; slab < item.end_slab; ++slab, cursor.advance()) {
            wait_for_lap(fixed.full[cursor.stage], cursor.lap);
            if constexpr (element_bytes(format) == 4) {
                prepare_b(Slab::at(cursor.stage), product.b_along_depth);
                __syncwarp();
                release(fixed.ready[cursor.stage]);
            }
            if (sums_a) {
                first.add(Slab::at(cursor.stage).a);
                second.add(Slab::at(cursor.stage).a);
            }
            __syncwarp();
            release(fixed.empty[cursor.stage]);
        }
        if (sums_a) {
            first.write(product, item);
            second.write(product, item);
        }
    });
}

}  // namespace rondo::cuda::grouped
