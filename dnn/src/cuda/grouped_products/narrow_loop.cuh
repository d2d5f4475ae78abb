#pragma once

#include "cuda/grouped_products/stages.cuh"
#include "cuda/matrix_mul/boxes.cuh"

namespace rondo::cuda::grouped {

/// Sums an item's slabs in 16 bits, with both operands in shared memory.
template <Format format, int width>
class NarrowLoop {
    using Slab = Stage<format, width>;
    using Element = ElementOf<format>;

public:
    __device__ NarrowLoop(const Product& product, int group) : m_product(product), m_group(group) {}

    /// The tile's row that is the warp's `index`-th.
    __device__ int row_of(int index) const { return consumer_warp() * kWarpRows + index; }

    /// Returns the sums of a for the thread's two rows, if they are wanted.
    __device__ __forceinline__ float2 add(float (&sums)[width / 2], int slabs, bool sums_a) {
        if (m_product.a_along_depth)
            return m_product.b_along_depth ? add_as<true, true>(sums, slabs)
                                           : add_as<true, false>(sums, slabs);
        return sums_a ? add_as<false, false, true>(sums, slabs) : add_as<false, false>(sums, slabs);
    }

    __device__ void finish() const {}

private:
    template <bool a_along_depth, bool b_along_depth, bool sums_a = false>
    __device__ __forceinline__ float2 add_as(float (&sums)[width / 2], int slabs) {
        Fixed& fixed = Fixed::get();
        float of_a[4] = {};
        if constexpr (sums_a) pin(of_a);
        int previous = 0;
#pragma unroll 1
        for (int slab = 0; slab < slabs; ++slab, m_cursor.advance()) {
            wait_for_lap(fixed.full[m_cursor.stage], m_cursor.lap);
            const Slab& stage = Slab::at(m_cursor.stage);
            open_products();
#pragma unroll
            for (int slice = 0; slice < kSlices; ++slice) {
                const uint64_t a = fused::describe_boxes<a_along_depth>(
                    address_of(stage.a) + m_group * fused::kBoxBytes, slice);
                start_product<Element, a_along_depth, b_along_depth>(
                    sums, a, fused::describe_boxes<b_along_depth>(address_of(stage.b), slice));
                if constexpr (sums_a)
                    start_eight_columns(of_a, a, fused::describe_boxes<true>(address_of(fixed.ones), 0));
            }
            close_products();
            wait_for_products<1>();
            if (slab != 0) release(fixed.empty[previous]);
            previous = m_cursor.stage;
        }
        wait_for_products<0>();
        pin(sums);
        if constexpr (sums_a) pin(of_a);
        release(fixed.empty[previous]);
        return {of_a[0], of_a[2]};
    }

    /// For a transposed a.
    __device__ __forceinline__ static void start_eight_columns(float (&sums)[4], uint64_t a, uint64_t b) {
#define RONDO_EIGHT(type)                                                                            \
    RONDO_WGMMA_OF(type, 8, "%0, %1, %2, %3}, %4, %5, 1, 1, 1, 1, 0;", "+f"(sums[0]), "+f"(sums[1]), \
                   "+f"(sums[2]), "+f"(sums[3]) : "l"(a), "l"(b))
        if constexpr (format == Format::BFLOAT16) {
            RONDO_EIGHT("bf16");
        } else {
            RONDO_EIGHT("f16");
        }
#undef RONDO_EIGHT
    }

    const Product& m_product;
    int m_group;
    Cursor<Slab::kCount> m_cursor;
};

}  // namespace rondo::cuda::grouped
