// Two warpgroups multiply half of a tile's rows each.
#pragma once

#include "cuda/grouped_products/epilogue.cuh"
#include "cuda/grouped_products/tf32_parts.cuh"
#include "cuda/matrix_mul/boxes.cuh"

namespace rondo::cuda::grouped {

/// The products that take one slab.
constexpr int kSlices = 4;

template <Format format, int width>
class Consumer {
    using Slab = Stage<format, width>;
    using Sums = float[width / 2];
    using Fragments = uint4[kSlices];
    static constexpr bool kWide = element_bytes(format) == 4;

public:
    __device__ Consumer(const Product& product, int group)
        : m_product(product),
          m_group(group),
          m_warp(group * kGroupWarps + threadIdx.x / kWarpSize % kGroupWarps) {}

    __device__ __forceinline__ void run(const Item& item) {
        const Epilogue<ElementOf<format>> epilogue(m_product, item, m_warp, row_of(lane_index() % kWarpRows));
        const int slabs = item.end_slab - item.first_slab;
        Sums sums = {};
        pin(sums);
        if constexpr (kWide) {
            add_wide_slabs(sums, slabs);
        } else if (!m_product.a_along_depth) {
            add_narrow_slabs<false, false>(sums, slabs);
        } else {
            m_product.b_along_depth ? add_narrow_slabs<true, true>(sums, slabs)
                                    : add_narrow_slabs<true, false>(sums, slabs);
        }
        epilogue.write(sums);
    }

private:
    __device__ static uint32_t address(const std::byte* shared) { return __cvta_generic_to_shared(shared); }

    /// The tile's row that is the warp's `index`-th. Those of a transposed 32-bit a are so ordered that a
    /// thread has two neighbours, and its loads have no bank conflict.
    __device__ int row_of(int index) const {
        if (!kWide || m_product.a_along_depth) return m_warp * kWarpRows + index;
        const int chunk = index / 2 % 2 * 4 + m_warp % 2 * 2 + index / 4 % 2;
        return m_warp / 2 * box_size(format) + 4 * chunk + index % 2 * 2 + index / 8;
    }

    template <bool a_along_depth, bool b_along_depth>
    __device__ __forceinline__ void add_narrow_slabs(Sums& sums, int slabs) {
        Fixed& fixed = Fixed::get();
        int previous = 0;
#pragma unroll 1
        for (int slab = 0; slab < slabs; ++slab, m_cursor.advance()) {
            wait_for_lap(fixed.full[m_cursor.stage], m_cursor.lap);
            const Slab& stage = Slab::at(m_cursor.stage);
            open_products();
#pragma unroll
            for (int slice = 0; slice < kSlices; ++slice) {
                start_product<ElementOf<format>, a_along_depth, b_along_depth>(
                    sums,
                    fused::describe_boxes<a_along_depth>(address(stage.a) + m_group * fused::kBoxBytes,
                                                         slice),
                    fused::describe_boxes<b_along_depth>(address(stage.b[0]), slice));
            }
            close_products();
            wait_for_products<1>();
            if (slab != 0) release(fixed.empty[previous]);
            previous = m_cursor.stage;
        }
        wait_for_products<0>();
        pin(sums);
        release(fixed.empty[previous]);
    }

    /// One warpgroup loads its fragments while the other's products run.
    __device__ __forceinline__ void add_wide_slabs(Sums& sums, int slabs) {
        const unsigned first = first_offset();
        Fixed& fixed = Fixed::get();
#pragma unroll 1
        for (int slab = 0; slab < slabs; ++slab, m_cursor.advance()) {
            const Slab& stage = Slab::at(m_cursor.stage);
            wait_for_lap(fixed.full[m_cursor.stage], m_cursor.lap);
            Fragments a;
            load(a, stage.a, first);
            if constexpr (format == Format::TF32) {
                begin_products(a);
                start_slab(sums, a, stage.b[0]);
                end_products(sums);
            } else {
                add_exactly(sums, a, stage);
            }
        }
    }

    /// Tensor cores truncate as they add, so the small products go first, and each slab starts afresh.
    __device__ __forceinline__ void add_exactly(Sums& totals, const Fragments& a, const Slab& stage) {
        Fragments high, low;
#pragma unroll
        for (int slice = 0; slice < kSlices; ++slice) {
            const Tf32Parts parts(a[slice]);
            high[slice] = parts.high;
            low[slice] = parts.low;
        }
        Sums sums;
        begin_products(high, low);
        start_slab<false>(sums, low, stage.b[0]);
        start_slab(sums, high, stage.b[1]);
        start_slab(sums, high, stage.b[0]);
        end_products(sums);
#pragma unroll
        for (int index = 0; index < width / 2; ++index) totals[index] += sums[index];
    }

    /// Of the thread's first element in a slab of a 32-bit a.
    __device__ __forceinline__ unsigned first_offset() const {
        constexpr int kBox = box_size(format);
        const int row = row_of(fragment_line()), quarter = fragment_quarter();
        unsigned offset = m_product.a_along_depth ? swizzled(row, 0) + quarter * sizeof(float)
                                                  : swizzled(row / kBox * kBox + quarter, row % kBox / 4) +
                                                        row % 4 * sizeof(float);
        // Keeps the compiler from working it out again for each slab.
        asm volatile("" : "+r"(offset));
        return offset;
    }

    /// Under the swizzle, a move by some chunks, or by four rows, is an exclusive or.
    __device__ __forceinline__ void load(Fragments& fragments, const std::byte* a, unsigned first) const {
        const auto at = [&](int rows, int chunks) { return a + (first ^ chunks * 16) + rows * kBoxRowBytes; };
        if (m_product.a_along_depth) {
            const auto one = [&](int rows, int chunks) {
                return *reinterpret_cast<const unsigned*>(at(rows, chunks));
            };
#pragma unroll
            for (int slice = 0; slice < kSlices; ++slice)
                fragments[slice] = {one(0, 2 * slice), one(8, 2 * slice), one(0, 2 * slice + 1),
                                    one(8, 2 * slice + 1)};
            return;
        }
#pragma unroll
        for (int slice = 0; slice < kSlices; ++slice) {
            const uint2 near = *reinterpret_cast<const uint2*>(at(8 * slice, 0)),
                        far = *reinterpret_cast<const uint2*>(at(8 * slice + 4, 4));
            fragments[slice] = {near.x, near.y, far.x, far.y};
        }
    }

    /// The fragments must be complete before the first product starts.
    __device__ __forceinline__ void begin_products(auto&... operands) const {
        const auto complete = [](Fragments& fragments) {
#pragma unroll
            for (uint4& four : fragments)
                asm volatile("" : "+r"(four.x), "+r"(four.y), "+r"(four.z), "+r"(four.w));
        };
        (complete(operands), ...);
        wait_for_lap(Fixed::get().ready[m_cursor.stage], m_cursor.lap);
        open_products();
    }

    template <bool adds = true>
    __device__ __forceinline__ static void start_slab(Sums& sums, const Fragments& a, const std::byte* b) {
        start_tf32_product<adds>(sums, a[0], fused::describe_boxes<true>(address(b), 0));
#pragma unroll
        for (int slice = 1; slice < kSlices; ++slice)
            start_tf32_product(sums, a[slice], fused::describe_boxes<true>(address(b), slice));
    }

    __device__ __forceinline__ void end_products(Sums& sums) const {
        close_products();
        wait_for_products<0>();
        pin(sums);
        release(Fixed::get().empty[m_cursor.stage]);
    }

    const Product& m_product;
    int m_group, m_warp;
    Cursor<Slab::kCount> m_cursor;
};

template <Format format, int width>
__device__ __forceinline__ void consume(const Product& product, int block, int group) {
    Consumer<format, width> consumer(product, group);
    Item::for_each(product, block, [&](const Item& item) { consumer.run(item); });
}

}  // namespace rondo::cuda::grouped
