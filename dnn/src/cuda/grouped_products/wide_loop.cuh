#pragma once

#include "cuda/grouped_products/helper.cuh"
#include "cuda/matrix_mul/boxes.cuh"
#include "cuda/turn.cuh"

namespace rondo::cuda::grouped {

/// As NarrowLoop, in 32 bits, where wgmma takes a transposed a only from registers.
template <Format format, int width>
class WideLoop {
    using Slab = Stage<format, width>;
    using Sums = float[width / 2];
    using Fragments = uint4[kSlices];

public:
    __device__ WideLoop(const Product& product, int group) : m_product(product), m_turn(group) {}

    /// The rows of a transposed a are so ordered that a thread has two neighbours, and no bank conflict.
    __device__ int row_of(int index) const {
        if (m_product.a_along_depth) return consumer_warp() * kWarpRows + index;
        const int chunk = index / 2 % 2 * 4 + consumer_warp() % 2 * 2 + index / 4 % 2;
        return consumer_warp() / 2 * box_size(format) + 4 * chunk + index % 2 * 2 + index / 8;
    }

    __device__ __forceinline__ float2 add(Sums& sums, int slabs, bool /*sums_a*/) {
        m_first = first_offset();
        m_of_a = {};
        if constexpr (format == Format::TF32) {
            add_rounded(sums, slabs);
        } else {
#pragma unroll 1
            for (int slab = 0; slab < slabs; ++slab, m_cursor.advance()) add_exactly(sums);
        }
#pragma unroll
        for (int distance = 1; distance < 4; distance *= 2) {
            m_of_a.x += __shfl_xor_sync(kWholeWarp, m_of_a.x, distance);
            m_of_a.y += __shfl_xor_sync(kWholeWarp, m_of_a.y, distance);
        }
        return m_of_a;
    }

    __device__ void finish() const { m_turn.finish(); }

private:
    /// One slab's fragments are loaded while the products of the one before are running.
    __device__ __forceinline__ void add_rounded(Sums& sums, int slabs) {
        Fixed& fixed = Fixed::get();
        int previous = -1;
        const auto add_slab = [&](Fragments& a) {
            take(a);
            await_b(a);
            open_products();
            start_slab(sums, a, 0);
            close_products();
            wait_for_products<1>();
            if (previous >= 0) release(fixed.empty[previous]);
            previous = m_cursor.stage;
            m_cursor.advance();
        };
        Fragments even, odd;
#pragma unroll 1
        for (int pair = 0; pair < slabs / 2; ++pair) {
            add_slab(even);
            add_slab(odd);
        }
        if (slabs % 2 != 0) add_slab(even);
        wait_for_products<0>();
        pin(sums);
        release(fixed.empty[previous]);
    }

    /// Tensor cores truncate as they add, so the small products go first, and each slab starts afresh.
    __device__ __forceinline__ void add_exactly(Sums& totals) {
        Fragments high, low;
        take(high);
#pragma unroll
        for (int slice = 0; slice < kSlices; ++slice) {
            const Tf32Parts parts(high[slice]);
            high[slice] = parts.high;
            low[slice] = parts.low;
        }
        await_b(high, low);
        Sums sums;
        m_turn.take();
        open_products();
        start_slab<false>(sums, low, 0);
        start_slab(sums, high, 1);
        start_slab(sums, high, 0);
        close_products();
        m_turn.pass();
        wait_for_products<0>();
        pin(sums);
        release(Fixed::get().empty[m_cursor.stage]);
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
    __device__ __forceinline__ void load(Fragments& fragments, const std::byte* a) const {
        const auto at = [&](int rows, int chunks) {
            return a + (m_first ^ chunks * 16) + rows * kBoxRowBytes;
        };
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

    /// Waits for the slab's a, and sums it.
    __device__ __forceinline__ void take(Fragments& fragments) {
        wait_for_lap(Fixed::get().full[m_cursor.stage], m_cursor.lap);
        load(fragments, Slab::at(m_cursor.stage).a);
        float2 of_slab{};
#pragma unroll
        for (const uint4& four : fragments) {
            of_slab.x += __uint_as_float(four.x) + __uint_as_float(four.z);
            of_slab.y += __uint_as_float(four.y) + __uint_as_float(four.w);
        }
        m_of_a = {m_of_a.x + of_slab.x, m_of_a.y + of_slab.y};
    }

    /// The fragments must be complete before the first product starts.
    __device__ __forceinline__ void await_b(auto&... operands) const {
        const auto complete = [](Fragments& fragments) {
#pragma unroll
            for (uint4& four : fragments)
                asm volatile("" : "+r"(four.x), "+r"(four.y), "+r"(four.z), "+r"(four.w));
        };
        (complete(operands), ...);
        if (needs_helpers<format>(m_product)) wait_for_lap(Fixed::get().ready[m_cursor.stage], m_cursor.lap);
    }

    template <bool adds = true>
    __device__ __forceinline__ void start_slab(Sums& sums, const Fragments& a, int part) const {
        const uint32_t b = address_of(Slab::at(m_cursor.stage).b[part]);
        start_tf32_product<adds>(sums, a[0], fused::describe_boxes<true>(b, 0));
#pragma unroll
        for (int slice = 1; slice < kSlices; ++slice)
            start_tf32_product(sums, a[slice], fused::describe_boxes<true>(b, slice));
    }

    const Product& m_product;
    /// Exact products start in turn, so that one warpgroup adds and splits while the other's are running.
    Turn m_turn;
    Cursor<Slab::kCount> m_cursor;
    unsigned m_first = 0;
    float2 m_of_a{};
};

}  // namespace rondo::cuda::grouped
