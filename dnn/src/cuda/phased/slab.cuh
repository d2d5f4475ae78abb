// A thread's part of a slab: how it is made from the weights, and multiplied.
#pragma once

#include "cuda/mma.cuh"
#include "cuda/phased/block.cuh"

namespace rondo::cuda::phased {

/// A thread has this many neighbouring result columns, which make one message for each of two batch rows.
constexpr int kThreadRows = 4;

/// Two chains of sums keep the tensor cores busy. They truncate as they add, so Float32's small terms have
/// the second to themselves.
struct TileSums {
    /// By chain and pair of rows.
    Sums chains[2][2];

    /// The message for one of the thread's two batch rows.
    __device__ uint4 message(int row, float scale) const {
        const auto total = [&](int pair, float float2::* which) {
            return __float_as_uint((chains[0][pair].row[row].*which + chains[1][pair].row[row].*which) *
                                   scale);
        };
        return {total(0, &float2::x), total(0, &float2::y), total(1, &float2::x), total(1, &float2::y)};
    }
};

struct Slab {
    /// By pair of rows, and then by half of the depth or by part.
    uint4 fragments[2][2];

    /// In memory, each fragment lies next to those of the other threads.
    __device__ static Slab load(const uint4* first, auto read) {
        return {{{read(first), read(first + kRoleThreads)},
                 {read(first + 2 * kRoleThreads), read(first + 3 * kRoleThreads)}}};
    }
    __device__ void store(uint4* first) const {
#pragma unroll
        for (int i = 0; i < kSlabFragments; ++i) first[i * kRoleThreads] = fragments[i / 2][i % 2];
    }

    template <Format format>
    __device__ __forceinline__ void multiply(TileSums& sums, uint4 operand) const {
        // 32-bit values arrive as scaled Float16 parts.
        using Element = std::conditional_t<element_bytes(format) == 4, __half, ElementOf<format>>;
        const Quad first{operand.x, operand.y}, second{operand.z, operand.w};
        const auto add = [&](int chain, int which, Quad by) {
#pragma unroll
            for (int pair = 0; pair < 2; ++pair)
                multiply_add<Element>(sums.chains[chain][pair], fragments[pair][which], by);
        };
        if constexpr (format == Format::FLOAT32) add(1, 1, first);
        add(0, 0, first);
        add(1, format == Format::FLOAT32 ? 0 : 1, second);
    }
};

/// Reads a thread's slabs from a padded weight, which backward takes transposed.
template <Format format, bool backward>
class SlabReader {
    static constexpr bool kScaled = element_bytes(format) == 4;
    static constexpr int kDepths = slab_depth(format) / 4;
    using Bits = std::conditional_t<kScaled, uint32_t, uint16_t>;

    template <int count>
    struct alignas(std::min<size_t>(count * sizeof(Bits), 16)) Run {
        Bits bits[count];
    };
    /// As the weights lie in memory.
    struct Raw {
        std::conditional_t<backward, Run<kThreadRows>[kDepths], Run<kDepths>[kThreadRows]> runs;
    };

public:
    /// `row` is the thread's first result column, and `depth` the tile's first.
    __device__ __forceinline__ SlabReader(const recurrent::Sweep& sweep, const Stage& stage, int row,
                                          int depth, int slabs)
        : m_pitch(sweep.weights[stage.weight].row_stride) {
        depth += fragment_quarter() * kDepths;
        m_first = &sweep.weights[stage.weight].template at<Bits>(stage.first_gate, backward ? depth : row,
                                                                 backward ? row : depth);
        m_slabs = row < stage.result.columns()
                      ? min(slabs, ceil_div(max(stage.operand.columns() - depth, 0), slab_depth(format)))
                      : 0;
        if constexpr (kScaled) m_scale = Scale(largest_in_line(largest()));
    }

    __device__ float unscale() const { return m_scale.down; }

    __device__ __forceinline__ Raw read(int slab) const {
        Raw raw{};
        if (slab >= m_slabs) return raw;
        const Bits* first = m_first + slab * slab_depth(format) * (backward ? m_pitch : 1);
#pragma unroll
        for (auto& run : raw.runs) {
            run = *reinterpret_cast<std::remove_reference_t<decltype(run)> const*>(first);
            first += m_pitch;
        }
        return raw;
    }

    __device__ __forceinline__ Slab convert(const Raw& raw) const {
        Slab slab;
#pragma unroll
        for (int i = 0; i < kSlabFragments; ++i) {
            const int pair = i / 2, which = i % 2;
            slab.fragments[pair][which] =
                weight_fragment(quad(raw, 2 * pair, which), quad(raw, 2 * pair + 1, which));
        }
        return slab;
    }

private:
    __device__ static unsigned at(const Raw& raw, int row, int depth) {
        return backward ? raw.runs[depth].bits[row] : raw.runs[row].bits[depth];
    }

    __device__ __forceinline__ Quad quad(const Raw& raw, int row, int which) const {
        const int depth = format == Format::FLOAT32 ? 0 : 4 * which;
        const uint4 four{at(raw, row, depth), at(raw, row, depth + 1), at(raw, row, depth + 2),
                         at(raw, row, depth + 3)};
        if constexpr (kScaled) return SplitQuad(four, m_scale.up).part[format == Format::FLOAT32 ? which : 0];
        return {four.x | four.y << 16, four.z | four.w << 16};
    }

    __device__ __forceinline__ float largest() const {
        constexpr int kAtOnce = 16 / kDepths;
        float result = 0;
#pragma unroll 1
        for (int slab = 0; slab < m_slabs; slab += kAtOnce) {
            Raw raws[kAtOnce];
#pragma unroll
            for (int i = 0; i < kAtOnce; ++i) raws[i] = read(slab + i);
            result =
                fmaxf(result, largest_of<sizeof(raws) / sizeof(uint4)>(reinterpret_cast<const uint4*>(raws)));
        }
        return result;
    }

    const Bits* m_first;
    int64_t m_pitch;
    int m_slabs;
    Scale m_scale{0};
};

}  // namespace rondo::cuda::phased
