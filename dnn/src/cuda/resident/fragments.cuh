#pragma once

#include "cuda/mma.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// A warp's share of weight_hh as tensor-core fragments: `in_registers` of them there, the rest in shared
/// memory.
template <Format format, WarpShape shape, int in_registers>
class Fragments {
    using Element = ElementOf<format>;
    static constexpr bool kScaled = sizeof(Element) == 4;
    static constexpr int kParts = parts_of(format);
    /// The fragments of depth in one panel of the operand.
    static constexpr int kPanelDepth = kPanelRowBytes / sizeof(Element) / kFragmentSize;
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
        const auto read_mine = [&](int index) {
            const int depth =
                (index / shape.rows * kPanelRowBytes + fragment_quarter() * kMessageBytes) / sizeof(Element);
            return read(index % shape.rows * kFragmentSize + 2 * fragment_line(), depth);
        };
        const Scale scale(kScaled ? largest_weight(read_mine) : 0);
        m_unscale = scale.down;
#pragma unroll
        for (int index = 0; index < shape.rows * kPanels; ++index) {
            const int row = index % shape.rows, panel = index / shape.rows;
            const auto pair = read_mine(index);
            const uint4 first = pair.row[0], second = pair.row[1];
            if constexpr (kScaled) {
                const SplitQuad split[] = {{first, scale.up}, {second, scale.up}};
#pragma unroll
                for (int part = 0; part < kParts; ++part)
                    set(row, panel, part, weight_fragment(split[0].part[part], split[1].part[part]));
            } else {
                set(row, 2 * panel, 0, weight_fragment({first.x, first.y}, {second.x, second.y}));
                set(row, 2 * panel + 1, 0, weight_fragment({first.z, first.w}, {second.z, second.w}));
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

    __device__ __forceinline__ static float largest_weight(auto read_mine) {
        float largest = 0;
#pragma unroll 8

        for (int index = 0; index < shape.rows * kPanels; ++index) {
            largest = fmaxf(largest, largest_of<2>(read_mine(index).row));
        }
        return __uint_as_float(__reduce_max_sync(kWholeWarp, __float_as_uint(largest)));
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
                multiply_add<Element>(sums[k % kChains][row], get(first_row + row, 2 * panel + k, 0),
                                      quads[k]);
            }
        }
    }

    uint4 m_registers[in_registers];
    int m_overflow;
    float m_unscale;
};

}  // namespace rondo::cuda::resident
