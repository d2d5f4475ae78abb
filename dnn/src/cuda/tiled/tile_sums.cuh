#pragma once

#include "cuda/matrix_mul/boxes.cuh"
#include "cuda/tiled/ring.cuh"
#include "cuda/tiled/seat.cuh"

namespace rondo::cuda::tiled {

/// A thread's part of a Float32 slab of the operand as Float16 fragments. Each row has a scale of its own, so
/// that none affects another.
template <int parts>
struct ScaledRows {
    static constexpr int kSlices = kSlabDepth / kFragmentSize;

    uint4 fragments[parts][kSlices];
    float unscale[2];

    __device__ __forceinline__ explicit ScaledRows(int boxes) {
        uint4 floats[2][kSlices];
#pragma unroll
        for (int index = 0; index < 2 * kSlices; ++index) {
            // Eight depths of each box, which under the swizzle keeps the lanes on different banks.
            const int row = index / kSlices, slice = index % kSlices;
            const int piece = (2 * fragment_quarter() + slice % 2) ^ fragment_line();
            floats[row][slice] =
                shared_at<uint4>(boxes + slice / 2 * kBoxBytes + (row_in_tile() + 8 * row) * kBoxRowBytes +
                                 piece * sizeof(uint4));
        }
        const Scale first(largest_in_line(largest_of<kSlices>(floats[0])));
        const Scale second(largest_in_line(largest_of<kSlices>(floats[1])));
        unscale[0] = first.down;
        unscale[1] = second.down;
#pragma unroll
        for (int index = 0; index < parts * kSlices; ++index) {
            const int part = index % parts, slice = index / parts;
            uint4& fragment = fragments[part][slice];
            fragment = weight_fragment(SplitQuad(floats[0][slice], first.up).part[part],
                                       SplitQuad(floats[1][slice], second.up).part[part]);
            // They must be complete before open_products().
            asm volatile("" : "+r"(fragment.x), "+r"(fragment.y), "+r"(fragment.z), "+r"(fragment.w));
        }
    }
};

/// A thread's sums of a tile, plane by plane.
template <Format format, Variant variant>
class TileSums {
    using Slots = typename Rings<format, variant>::Slots;
    static constexpr bool kScaled = variant.operand_bytes(format) == 4;
    static constexpr int kParts = parts_of(format);
    static constexpr int kSlices = kSlabDepth / kFragmentSize;
    static constexpr int kPlaneSums = variant.units / 2;
    static constexpr int kStripeSums = 2 * run_length(format);
    static constexpr int kProductSums = variant.columns() / 2;
    static constexpr int kExtraSums = variant.sum_columns() / 2 - kProductSums;

public:
    static constexpr int kStripes = kPlaneSums / kStripeSums;
    /// The registers that a product leaves for the cell's inputs to wait in.
    static constexpr int kSpareRegisters =
        190 - variant.sum_columns() / 2 - (kScaled ? std::max(kProductSums, 32) + 16 * kParts : 0);

    /// Of the thread's row `which`, at `index` in its run.
    __device__ __forceinline__ float& at(int plane, int stripe, int which, int index) {
        return (*this)[plane * kPlaneSums + stripe * kStripeSums + index / 2 * 4 + 2 * which + index % 2];
    }

    /// Adds the product of the rings' next `depth` of operand and weights. A bounded operand has `scales`.
    __device__ __forceinline__ void add_product(Rings<format, variant>& rings, int depth,
                                                const Scale (&scales)[2]) {
        if constexpr (kScaled) {
#pragma unroll 1
            for (; depth > 0; depth -= kSlabDepth) add_scaled_slab(rings);
        } else if constexpr (variant.bounded) {
            add_bounded_slabs(rings, depth, scales);
        } else {
            Slots next = rings.acquire();
            add_slabs(rings, next, depth, [] { return true; });
        }
    }

    /// Exchanges the products' last plane with the extra one.
    __device__ __forceinline__ void swap_last_planes() {
#pragma unroll
        for (int i = 0; i < kExtraSums; ++i) {
            // A plain swap would only rename the registers, which wgmma needs in a row.
            asm volatile("{.reg .f32 spare; mul.f32 spare, %0, 1.0; mul.f32 %0, %1, 1.0; mov.f32 %1, spare;}"
                         : "+f"(m_sums[kProductSums - kExtraSums + i]), "+f"(m_extra[i]));
        }
    }

    /// Moves each stripe down by one. Registers cannot be indexed, and this keeps one copy of the cell's
    /// code.
    __device__ __forceinline__ void next_stripe() {
#pragma unroll
        for (int i = 0; i < kProductSums + kExtraSums; ++i) {
            if (i % kPlaneSums + kStripeSums < kPlaneSums) (*this)[i] = (*this)[i + kStripeSums];
        }
    }

private:
    __device__ __forceinline__ float& operator[](int index) {
        return index < kProductSums ? m_sums[index] : m_extra[index - kProductSums];
    }

    /// The start, the distance between chunks and the distance between groups of 8 columns, each in 16 bytes.
    __device__ __forceinline__ static uint64_t describe(unsigned weights, int part, int slice) {
        constexpr int kColumns = variant.columns();
        const unsigned start = (weights & 0x3FFFF) / 16 + (part * kSlices + slice) * 2 * kColumns;
        return uint64_t{8} << 32 | (start + (kColumns << 16));
    }

    __device__ static Scale scale_of(int weights) {
        return shared_at<Scale>(weights + kParts * variant.part_bytes());
    }

    /// From the slab in `next`, which has come, until no depth is left or one comes that is not `alike()`.
    __device__ __forceinline__ void add_slabs(Rings<format, variant>& rings, Slots& next, int& depth,
                                              auto alike) {
        using Multiplied = std::conditional_t<variant.bounded, __half, ElementOf<format>>;
        Slots running{};
        const auto release = [&] {
            rings.operands.release(running.operand);
            rings.weights.release(running.weights);
        };
        pin(m_sums);
#pragma unroll 1
        for (bool first = true;; first = false) {
            open_products();
#pragma unroll
            for (int slice = 0; slice < kSlices; ++slice) {
                start_product<Multiplied, true, true>(
                    m_sums, fused::describe_boxes<true>(rings.operands[next.operand], slice),
                    describe(rings.weights[next.weights], 0, slice));
            }
            close_products();
            wait_for_products<1>();
            if (!first) release();
            running = next;
            depth -= kSlabDepth;
            if (depth <= 0) break;
            next = rings.acquire();
            if (!alike()) break;
        }
        wait_for_products<0>();
        pin(m_sums);
        release();
    }

    /// The sums take on the scales of each run of slabs that have the same, and most matrices are one run.
    __device__ __forceinline__ void add_bounded_slabs(Rings<format, variant>& rings, int depth,
                                                      const Scale (&scales)[2]) {
        Slots next = rings.acquire();
#pragma unroll 1
        do {
            const Scale of_weights = scale_of(rings.weights[next.weights]);
            multiply_rows(scales[0].up * of_weights.up, scales[1].up * of_weights.up);
            add_slabs(rings, next, depth, [&] {
                return __all_sync(kWholeWarp, scale_of(rings.weights[next.weights]).up == of_weights.up);
            });
            multiply_rows(scales[0].down * of_weights.down, scales[1].down * of_weights.down);
        } while (depth > 0);
    }

    __device__ __forceinline__ void multiply_rows(float first, float second) {
#pragma unroll
        for (int i = 0; i < kProductSums; ++i) m_sums[i] *= i / 2 % 2 == 0 ? first : second;
    }

    /// Tensor cores truncate as they add, so the small products go first, and each slab starts afresh.
    __device__ __forceinline__ void add_scaled_slab(Rings<format, variant>& rings) {
        const auto slots = rings.acquire();
        const ScaledRows<kParts> rows(rings.operands[slots.operand]);
        const int weights = rings.weights[slots.weights];
        const float down = scale_of(weights).down;
        float fresh[kProductSums];
#pragma unroll
        for (float& sum : fresh) asm volatile("" : "=f"(sum));
        open_products();
#pragma unroll
        for (int index = 0; index < (2 * kParts - 1) * kSlices; ++index) {
            const int slice = index % kSlices, order = 2 * kParts - 2 - index / kSlices;
            const uint4 fragment = rows.fragments[order / 2][slice];
            index == 0 ? start_product<__half, false>(fresh, fragment, describe(weights, order % 2, slice))
                       : start_product<__half>(fresh, fragment, describe(weights, order % 2, slice));
        }
        close_products();
        // Not sooner: an arrival can overtake loads, and the products show that every lane's have ended.
        rings.operands.release(slots.operand);
        const float unscale[] = {rows.unscale[0] * down, rows.unscale[1] * down};
        wait_for_products<0>();
        pin(fresh);
        rings.weights.release(slots.weights);
#pragma unroll
        for (int i = 0; i < kProductSums; ++i) m_sums[i] = fmaf(fresh[i], unscale[i / 2 % 2], m_sums[i]);
    }

    float m_sums[kProductSums] = {}, m_extra[std::max(kExtraSums, 1)] = {};
};

/// The second half of a turn: the product of the round before, and take(inputs, stripe, which) for each of
/// the thread's runs, with its sums in stripe 0. The inputs come from request(stripe, which).
template <Format format, Variant variant>
__device__ __forceinline__ void finish_turn(const auto& turn, Rings<format, variant>& rings,
                                            TileSums<format, variant>& sums, int depth,
                                            const Scale (&scales)[2], auto request, auto take) {
    using Sums = TileSums<format, variant>;
    decltype(request(0, 0)) inputs[2];
    constexpr bool kRequestsEarly = sizeof(inputs) <= Sums::kSpareRegisters * sizeof(float);
    const auto request_stripe = [&](int stripe) {
        inputs[0] = request(stripe, 0);
        inputs[1] = request(stripe, 1);
    };
    const bool multiplies = !variant.backward || turn.kPlain || turn.has_product();
    if constexpr (kRequestsEarly) {
        // The operand's arrival shows that the round before has ended, and so has left its states.
        if (multiplies) rings.operands.wait_for_next();
        request_stripe(0);
    }
    if (multiplies) sums.add_product(rings, depth, scales);
    if (!turn.kPlain) rings.weights.rewind_if_kept();
#pragma unroll 1
    for (int stripe = 0; stripe < Sums::kStripes; ++stripe) {
        if (!kRequestsEarly || stripe > 0) request_stripe(stripe);
        take(inputs[0], stripe, 0);
        take(inputs[1], stripe, 1);
        sums.next_stripe();
    }
}

}  // namespace rondo::cuda::tiled
