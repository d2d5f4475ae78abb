#pragma once

#include "cuda/resident/shared_memory.cuh"
#include "cuda/row_pair.cuh"

namespace rondo::cuda::resident {

/// A warp's share of weight_hh as tensor-core fragments: `in_registers` of them there, the rest in shared
/// memory.
template <Format format, int operand_bytes, WarpShape shape, int in_registers>
class Fragments {
    using Element = ElementOf<format>;
    /// Float32 weights are scaled once, and a Float32 operand at every step.
    static constexpr bool kScalesWeights = sizeof(Element) == 4, kScaled = operand_bytes == 4;
    using Multiplied = std::conditional_t<kScalesWeights, __half, Element>;
    static constexpr int kParts = parts_of(format);
    /// The fragments of depth in one panel of the operand.
    static constexpr int kPanelDepth = kPanelRowBytes / operand_bytes / kFragmentSize;
    /// The panels that are converted together, and share a scale.
    static constexpr int kStretch =
        !kScaled ? 1 : (shape.depth % 4 == 0 ? 4 : (shape.depth % 3 == 0 ? 3 : 2));
    /// Independent sums per row, to cover mma's latency.
    static constexpr int kChains = kScaled || shape.rows > 2 || shape.depth < 4 ? 1 : 2;

public:
    static constexpr int kPanels = shape.depth / kPanelDepth;
    static constexpr int kRows = shape.rows * kFragmentSize;
    static constexpr int kDepth = shape.depth * kFragmentSize;
    /// The rows of fragments whose results are delivered together.
    static constexpr int kBatch = shape.rows < 4 ? shape.rows : 4;

    /// `read(row, depth)` gives a RowPair of the warp's weights. `overflow` is the block's room for
    /// fragments.
    __device__ __forceinline__ Fragments(auto read, int overflow)
        : m_overflow(overflow + threadIdx.x * sizeof(uint4)) {
        // A thread has neighbouring depths of each panel, four for each fragment.
        const auto read_mine = [&](int row, int fragment) {
            const int depth = fragment / kPanelDepth * kPanelDepth * kFragmentSize +
                              (fragment_quarter() * kPanelDepth + fragment % kPanelDepth) * 4;
            return read(row * kFragmentSize + 2 * fragment_line(), depth);
        };
        if constexpr (kScalesWeights) {
            load_scaled(read_mine);
        } else {
#pragma unroll
            for (int index = 0; index < shape.rows * kPanels; ++index) {
                const int row = index % shape.rows, panel = index / shape.rows;
                const RowPair pair = read_mine(row, 2 * panel);
                set(row, 2 * panel, 0, pair.half(0));
                set(row, 2 * panel + 1, 0, pair.half(1));
            }
        }
    }

    /// `fetch(messages, first panel)` gives the thread's part of the operand, several panels at a time.
    /// Calls deliver(first row of fragments, kBatch Sums).
    __device__ __forceinline__ void multiply(auto fetch, auto deliver) const {
        static_assert(shape.rows == kBatch || kSpan == kPanels);
        uint4 messages[kSpan];
#pragma unroll
        for (int row = 0; row < shape.rows; row += kBatch) {
            Sums sums[kChains][kBatch];
#pragma unroll
            for (int panel = 0; panel < kPanels; panel += kStretch) {
                if (row == 0 && panel % kSpan == 0) fetch(messages, panel);
                add_stretch(sums, row, panel, messages + panel % kSpan);
            }
#pragma unroll
            for (int index = kBatch; index < kChains * kBatch; ++index)
                sums[0][index % kBatch].add(sums[index / kBatch][index % kBatch]);
#pragma unroll
            for (int index = 0; kScalesWeights && !kScaled && index < kBatch; ++index)
                sums[0][index].scale(m_unscale);
            deliver(row, sums[0]);
        }
    }

private:
    /// The panels that are fetched together.
    static constexpr int kSpan =
        kPanels <= kMessagesInFlight
            ? kPanels
            : (kPanels % kMessagesInFlight == 0 ? kMessagesInFlight : (kScaled ? 4 : 6));

    __device__ static int index_of(int row, int depth, int part) {
        return (depth * shape.rows + row) * kParts + part;
    }
    __device__ uint4& overflow(int index) const {
        return shared_at<uint4>(m_overflow + (index - in_registers) * kProductThreads * sizeof(uint4));
    }

    __device__ __forceinline__ void set(int row, int depth, int part, uint4 fragment) {
        const int index = index_of(row, depth, part);
        (index < in_registers ? m_registers[index] : overflow(index)) = fragment;
    }
    __device__ __forceinline__ uint4 get(int row, int depth, int part) const {
        const int index = index_of(row, depth, part);
        return index < in_registers ? m_registers[index] : overflow(index);
    }

    /// Reads the weights once. Each batch is converted under a scale of its own, and brought to the warp's
    /// when that is known. Those for shared memory go first, while the registers are free.
    __device__ __forceinline__ void load_scaled(auto read_mine) {
        constexpr int kFragments = shape.rows * shape.depth,
                      kAtOnce = kFragments % 8 == 0 ? 8 : (kFragments % 6 == 0 ? 6 : 2);
        float unscales[kFragments / kAtOnce];
        m_unscale = 0;
#pragma unroll
        for (int first = kFragments - kAtOnce; first >= 0; first -= kAtOnce) {
            RowPair pairs[kAtOnce];
#pragma unroll
            for (int i = 0; i < kAtOnce; ++i)
                pairs[i] = read_mine((first + i) % shape.rows, (first + i) / shape.rows);
            float largest = 0;
#pragma unroll
            for (const RowPair& pair : pairs) largest = fmaxf(largest, largest_of<2>(pair.row));
            const Scale scale(__uint_as_float(__reduce_max_sync(kWholeWarp, __float_as_uint(largest))));
            unscales[first / kAtOnce] = scale.down;
            m_unscale = fmaxf(m_unscale, scale.down);
#pragma unroll
            for (int index = 0; index < kAtOnce * kParts; ++index) {
                const int i = index / kParts, part = index % kParts;
                set((first + i) % shape.rows, (first + i) / shape.rows, part,
                    weight_fragment(SplitQuad(pairs[i].row[0], scale.up).part[part],
                                    SplitQuad(pairs[i].row[1], scale.up).part[part]));
            }
        }
        // Or the compiler would hold on to what it has stored.
        asm volatile("" ::: "memory");
#pragma unroll
        for (int index = 0; index < kFragments * kParts; ++index) {
            const int fragment = index / kParts, row = fragment % shape.rows, depth = fragment / shape.rows;
            set(row, depth, index % kParts,
                shrunk(get(row, depth, index % kParts), __fdividef(unscales[fragment / kAtOnce], m_unscale)));
        }
    }

    __device__ __forceinline__ static uint4 shrunk(uint4 fragment, float factor) {
        // In two steps, since a factor may lie below Float16's range where the result does not.
        const float first = fmaxf(factor, 0x1p-14F), second = fminf(factor * 0x1p14F, 1);
        const auto word = [&](unsigned bits) {
            const __half2 product =
                reinterpret_cast<const __half2&>(bits) * __float2half2_rn(first) * __float2half2_rn(second);
            return reinterpret_cast<const unsigned&>(product);
        };
        return {word(fragment.x), word(fragment.y), word(fragment.z), word(fragment.w)};
    }

    __device__ __forceinline__ void add_stretch(Sums (&sums)[kChains][kBatch], int first_row, int panel,
                                                const uint4* messages) const {
        if constexpr (kScaled) {
            const ScaledOperand<kStretch> operand(messages);
#pragma unroll
            for (int row = 0; row < kBatch; ++row) {
                operand.template add_product<kParts>(sums[0][row], m_unscale, [&](int k, int part) {
                    return get(first_row + row, panel + k, part);
                });
            }
        } else {
            const Quad quads[] = {{messages->x, messages->y}, {messages->z, messages->w}};
#pragma unroll
            for (int index = 0; index < 2 * kBatch; ++index) {
                const int k = index / kBatch, row = index % kBatch;
                multiply_add<Multiplied>(sums[k % kChains][row], get(first_row + row, 2 * panel + k, 0),
                                         quads[k]);
            }
        }
    }

    uint4 m_registers[in_registers];
    int m_overflow;
    float m_unscale;
};

}  // namespace rondo::cuda::resident
