// A warp's share of weight_hh, held as tensor-core fragments.
//
// A product's sum may run in any order, so a thread takes neighbouring depths from both operands and loads
// 16 bytes at a time. Likewise the two rows that a thread gets from mma are neighbouring units.
#pragma once

#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

template <Format format>
using ElementOf = std::conditional_t<format == Format::FLOAT16, __half,
                                     std::conditional_t<format == Format::BFLOAT16, __nv_bfloat16, float>>;

/// A thread's place in a fragment: which pair of weight rows or which batch row, and which quarter of the
/// depth.
__device__ inline int fragment_line() { return threadIdx.x % kWarpSize / 4; }
__device__ inline int fragment_quarter() { return threadIdx.x % 4; }

/// A thread's results: two units for one batch row, then the same two for the next.
struct Sums {
    float first_unit[2] = {}, second_unit[2] = {};

    __device__ uint4 message() const {
        return {__float_as_uint(first_unit[0]), __float_as_uint(second_unit[0]),
                __float_as_uint(first_unit[1]), __float_as_uint(second_unit[1])};
    }
    /// Adds other·scale, with a scale per batch row.
    __device__ void add(const Sums& other, float first_scale = 1, float second_scale = 1) {
        first_unit[0] += other.first_unit[0] * first_scale;
        second_unit[0] += other.second_unit[0] * first_scale;
        first_unit[1] += other.first_unit[1] * second_scale;
        second_unit[1] += other.second_unit[1] * second_scale;
    }
};

/// Four neighbouring depths in 16 bits each.
using Quad = uint2;

template <bool bfloat>
__device__ __forceinline__ void multiply_add(Sums& sums, const Quad (&weights)[2], Quad operand) {
#define RONDO_MMA(type)                                                                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                        \
        ".f32 "                                                                                       \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                             \
        : "+f"(sums.first_unit[0]), "+f"(sums.first_unit[1]), "+f"(sums.second_unit[0]),              \
          "+f"(sums.second_unit[1])                                                                   \
        : "r"(weights[0].x), "r"(weights[1].x), "r"(weights[0].y), "r"(weights[1].y), "r"(operand.x), \
          "r"(operand.y))
    if constexpr (bfloat) {
        RONDO_MMA("bf16");
    } else {
        RONDO_MMA("f16");
    }
#undef RONDO_MMA
}

/// The power of two that brings `largest` just under Float16's top, and its inverse.
struct Scale {
    float up, down;

    __device__ explicit Scale(float largest) {
        constexpr int kBias = 127, kTarget = 14, kMantissaBits = 23;
        const int exponent = max(__float_as_int(largest) >> kMantissaBits, kTarget + 1);
        up = __int_as_float((2 * kBias + kTarget - exponent) << kMantissaBits);
        down = __int_as_float((exponent - kTarget) << kMantissaBits);
    }
};

__device__ inline float largest_of(float largest, uint4 bits) {
    const auto size = [](unsigned word) { return fabsf(__uint_as_float(word)); };
    return fmaxf(largest, fmaxf(fmaxf(size(bits.x), size(bits.y)), fmaxf(size(bits.z), size(bits.w))));
}

/// Four scaled floats as Float16, and what that rounding left over.
struct SplitQuad {
    Quad part[2];

    __device__ SplitQuad(uint4 bits, float scale) {
        split(bits.x, bits.y, scale, part[0].x, part[1].x);
        split(bits.z, bits.w, scale, part[0].y, part[1].y);
    }

private:
    __device__ static void split(unsigned first, unsigned second, float scale, unsigned& high,
                                 unsigned& low) {
        const float2 scaled{__uint_as_float(first) * scale, __uint_as_float(second) * scale};
        const __half2 rounded = __float22half2_rn(scaled);
        const __half2 rest =
            __floats2half2_rn(scaled.x - __low2float(rounded), scaled.y - __high2float(rounded));
        high = reinterpret_cast<const unsigned&>(rounded);
        low = reinterpret_cast<const unsigned&>(rest);
    }
};

template <Format format, int rows, int depth>
class Fragments {
    using Element = ElementOf<format>;
    static constexpr bool kScaled = sizeof(Element) == 4;
    static constexpr int kParts = parts_of(format);
    static constexpr int kLoadElements = kMessageBytes / sizeof(Element);
    /// A warp-wide load covers this many fragments of depth.
    static constexpr int kLoadDepth = 4 * kLoadElements / kFragmentSize;
    static constexpr int kLoads = depth / kLoadDepth;
    /// The depth whose operand is in registers at once, and shares a scale.
    static constexpr int kStretch = depth % 4 == 0 ? 4 : (kScaled && depth % 3 == 0 ? 3 : depth);

public:
    /// The rows of fragments whose results are delivered together.
    static constexpr int kBatch = rows < 4 ? rows : 4;
    static constexpr int kRows = rows * kFragmentSize;
    static constexpr int kDepth = depth * kFragmentSize;

    /// `read(row, depth)` gives 16 bytes of the warp's weights.
    __device__ __forceinline__ explicit Fragments(auto read) {
        const auto read_mine = [&](int row, int unit, int load) {
            return read(row * kFragmentSize + 2 * fragment_line() + unit,
                        (4 * load + fragment_quarter()) * kLoadElements);
        };
        const Scale scale(kScaled ? largest_weight(read_mine) : 0);
        m_unscale = scale.down;
#pragma unroll
        for (int index = 0; index < rows * 2 * kLoads; ++index) {
            const int row = index / (2 * kLoads), unit = index / kLoads % 2, load = index % kLoads;
            const uint4 bits = read_mine(row, unit, load);
            if constexpr (kScaled) {
                const SplitQuad split(bits, scale.up);
#pragma unroll
                for (int part = 0; part < kParts; ++part) m_quads[part][row][load][unit] = split.part[part];
            } else {
                m_quads[0][row][2 * load][unit] = {bits.x, bits.y};
                m_quads[0][row][2 * load + 1][unit] = {bits.z, bits.w};
            }
        }
    }

    /// Multiplies by the operand whose line for this thread starts at `line` in shared memory.
    /// Calls deliver(first row of fragments, kBatch Sums).
    __device__ __forceinline__ void multiply(int line, auto deliver) const {
        const int mine = line + fragment_quarter() * kMessageBytes;
        const Stretch first = load_stretch(mine, 0);
#pragma unroll
        for (int row = 0; row < rows; row += kBatch) {
            Sums sums[kChains][kBatch];
#pragma unroll
            for (int at = 0; at < depth; at += kStretch)
                add_stretch(sums, row, at, at == 0 ? first : load_stretch(mine, at));
#pragma unroll
            for (int index = kBatch; index < kChains * kBatch; ++index)
                sums[0][index % kBatch].add(sums[index / kBatch][index % kBatch]);
            deliver(row, sums[0]);
        }
    }

private:
    /// Independent sums per row, to cover mma's latency.
    static constexpr int kChains = kScaled || rows > 2 || depth < 4 ? 1 : 2;

    struct Stretch {
        Quad quads[kParts][kStretch];
        /// For the two batch rows of this thread's results.
        float unscale[2];
    };

    __device__ __forceinline__ static float largest_weight(auto read_mine) {
        float largest = 0;
#pragma unroll 8
        for (int index = 0; index < rows * 2 * kLoads; ++index)
            largest =
                largest_of(largest, read_mine(index / (2 * kLoads), index / kLoads % 2, index % kLoads));
        return __uint_as_float(__reduce_max_sync(kWholeWarp, __float_as_uint(largest)));
    }

    /// Float32 is scaled per batch row, so that any range works and no row affects another.
    __device__ __forceinline__ static Stretch load_stretch(int mine, int at) {
        uint4 bits[kStretch / kLoadDepth];
#pragma unroll
        for (int load = 0; load < kStretch / kLoadDepth; ++load)
            bits[load] = shared_at<uint4>(mine + (at / kLoadDepth + load) * 4 * kMessageBytes);
        Stretch stretch;
        if constexpr (kScaled) {
            float largest = 0;
#pragma unroll
            for (const uint4& loaded : bits) largest = largest_of(largest, loaded);
            largest = fmaxf(
                fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, 1)),
                fmaxf(__shfl_xor_sync(kWholeWarp, largest, 2), __shfl_xor_sync(kWholeWarp, largest, 3)));
            const Scale scale(largest);
#pragma unroll
            for (int k = 0; k < kStretch; ++k) {
                const SplitQuad split(bits[k], scale.up);
#pragma unroll
                for (int part = 0; part < kParts; ++part) stretch.quads[part][k] = split.part[part];
            }
#pragma unroll
            for (int row = 0; row < 2; ++row)
                stretch.unscale[row] =
                    __shfl_sync(kWholeWarp, scale.down, 4 * (2 * fragment_quarter() + row));
        } else {
#pragma unroll
            for (int k = 0; k < kStretch; ++k)
                stretch.quads[0][k] =
                    k % 2 == 0 ? Quad{bits[k / 2].x, bits[k / 2].y} : Quad{bits[k / 2].z, bits[k / 2].w};
        }
        return stretch;
    }

    __device__ __forceinline__ void add_stretch(Sums (&sums)[kChains][kBatch], int first_row, int at,
                                                const Stretch& stretch) const {
        if constexpr (kScaled) {
#pragma unroll
            for (int row = 0; row < kBatch; ++row) {
                sums[0][row].add(scaled_product(first_row + row, at, stretch), stretch.unscale[0] * m_unscale,
                                 stretch.unscale[1] * m_unscale);
            }
        } else {
#pragma unroll
            for (int index = 0; index < kStretch * kBatch; ++index) {
                const int k = index / kBatch, row = index % kBatch;
                multiply_add<format == Format::BFLOAT16>(
                    sums[k % kChains][row], m_quads[0][first_row + row][at + k], stretch.quads[0][k]);
            }
        }
    }

    /// Tensor cores truncate as they add, so the small terms have sums of their own and each chain is short.
    __device__ __forceinline__ Sums scaled_product(int row, int at, const Stretch& stretch) const {
        Sums large, small;
#pragma unroll
        for (int k = 0; k < kStretch; ++k) {
            multiply_add<false>(large, m_quads[0][row][at + k], stretch.quads[0][k]);
            if constexpr (kParts == 2) {
                multiply_add<false>(small, m_quads[1][row][at + k], stretch.quads[0][k]);
                multiply_add<false>(small, m_quads[0][row][at + k], stretch.quads[1][k]);
            }
        }
        if constexpr (kParts == 2) large.add(small);
        return large;
    }

    Quad m_quads[kParts][rows][depth][2];
    float m_unscale;
};

}  // namespace rondo::cuda::resident
