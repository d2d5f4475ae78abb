// mma.sync on 16 weight rows, 16 depths and 8 batch rows, and Float32 on top of it.
//
// A product's sum may run in any order, so a thread takes neighbouring depths from both operands and can load
// 16 bytes at a time. Likewise the two weight rows that a thread's results belong to count as neighbours.
#pragma once

#include "cuda/cell_plan.h"
#include "cuda/platform.cuh"

namespace rondo::cuda {

template <Format format>
using ElementOf = std::conditional_t<format == Format::FLOAT16, __half,
                                     std::conditional_t<format == Format::BFLOAT16, __nv_bfloat16, float>>;

/// Zeros unless `wanted`. It has no branch, so that many loads are in flight.
__device__ __forceinline__ uint4 load_if(bool wanted, const void* address) {
    uint4 bits{};
    asm volatile(
        "{.reg .pred wanted; setp.ne.s32 wanted, %5, 0; @wanted ld.global.v4.u32 {%0, %1, %2, %3}, [%4];}"
        : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
        : "l"(address), "r"(int{wanted}));
    return bits;
}

/// A thread's place in a fragment: which pair of weight rows or which batch row, and which quarter of the
/// depth.
__device__ inline int fragment_line() { return threadIdx.x % kWarpSize / 4; }
__device__ inline int fragment_quarter() { return threadIdx.x % 4; }

/// A thread's results: two weight rows for batch row 2·quarter, and the same two for the next.
struct Sums {
    float2 row[2] = {};

    __device__ uint4 bits() const {
        return {__float_as_uint(row[0].x), __float_as_uint(row[0].y), __float_as_uint(row[1].x),
                __float_as_uint(row[1].y)};
    }
    __device__ void scale(float factor) {
        row[0] = {row[0].x * factor, row[0].y * factor};
        row[1] = {row[1].x * factor, row[1].y * factor};
    }
    /// Adds other·scale, with a scale per batch row.
    __device__ void add(const Sums& other, float first_scale = 1, float second_scale = 1) {
        row[0] = {row[0].x + other.row[0].x * first_scale, row[0].y + other.row[0].y * first_scale};
        row[1] = {row[1].x + other.row[1].x * second_scale, row[1].y + other.row[1].y * second_scale};
    }
};

/// Four neighbouring depths in 16 bits each.
using Quad = uint2;

/// A thread's part of a weight fragment, in the order of mma's registers.
__device__ inline uint4 weight_fragment(Quad first_row, Quad second_row) {
    return {first_row.x, second_row.x, first_row.y, second_row.y};
}

/// With float, a Quad is two depths of TF32.
template <class Element>
__device__ __forceinline__ void multiply_add(Sums& sums, uint4 weights, Quad operand) {
#define RONDO_MMA(depth, type)                                                               \
    asm("mma.sync.aligned.m16n8k" depth ".row.col.f32." type "." type                        \
        ".f32 "                                                                              \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                    \
        : "+f"(sums.row[0].x), "+f"(sums.row[1].x), "+f"(sums.row[0].y), "+f"(sums.row[1].y) \
        : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(operand.x), "r"(operand.y))
    if constexpr (std::is_same_v<Element, float>) {
        RONDO_MMA("8", "tf32");
    } else if constexpr (std::is_same_v<Element, __nv_bfloat16>) {
        RONDO_MMA("16", "bf16");
    } else {
        RONDO_MMA("16", "f16");
    }
#undef RONDO_MMA
}

/// The power of two that brings `largest` just under Float16's top, and its inverse.
struct Scale {
    float up = 1, down = 1;

    Scale() = default;
    __device__ explicit Scale(float largest) {
        constexpr int kBias = 127, kTarget = 14, kMantissaBits = 23;
        const int exponent = max(__float_as_int(largest) >> kMantissaBits, kTarget + 1);
        up = __int_as_float((2 * kBias + kTarget - exponent) << kMantissaBits);
        down = __int_as_float((exponent - kTarget) << kMantissaBits);
    }
};

template <int count>
__device__ __forceinline__ float largest_of(const uint4* floats) {
    const auto size = [](unsigned word) { return fabsf(__uint_as_float(word)); };
    const float first =
        fmaxf(fmaxf(size(floats->x), size(floats->y)), fmaxf(size(floats->z), size(floats->w)));
    if constexpr (count > 1) return fmaxf(first, largest_of<count - 1>(floats + 1));
    return first;
}

/// Among the four threads that share a fragment_line().
__device__ __forceinline__ float largest_in_line(float mine) {
    const auto neighbour = [&](int distance) { return __shfl_xor_sync(kWholeWarp, mine, distance); };
    return fmaxf(fmaxf(mine, neighbour(1)), fmaxf(neighbour(2), neighbour(3)));
}

/// Four scaled floats as Float16, and what that rounding left over.
struct SplitQuad {
    Quad part[2];

    SplitQuad() = default;
    /// What an infinity leaves over is NaN. With `saturates` it goes to the low part instead, where it meets
    /// only the other operand's high part, which has the right sign.
    __device__ SplitQuad(uint4 bits, float scale, bool saturates = false) {
        split(bits.x, bits.y, scale, saturates, part[0].x, part[1].x);
        split(bits.z, bits.w, scale, saturates, part[0].y, part[1].y);
    }

private:
    __device__ static void split(unsigned first, unsigned second, float scale, bool saturates, unsigned& high,
                                 unsigned& low) {
        const float2 scaled{__uint_as_float(first) * scale, __uint_as_float(second) * scale};
        __half2 rounded = __float22half2_rn(scaled);
        if (saturates) {
            asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(scaled.y), "f"(scaled.x));
            rounded = reinterpret_cast<const __half2&>(high);
        }
        const __half2 rest =
            __floats2half2_rn(scaled.x - __low2float(rounded), scaled.y - __high2float(rounded));
        high = reinterpret_cast<const unsigned&>(rounded);
        low = reinterpret_cast<const unsigned&>(rest);
    }
};

/// `depth` fragments of a Float32 operand, scaled per batch row, so that any range works and no row affects
/// another.
template <int depth>
class ScaledOperand {
public:
    __device__ __forceinline__ explicit ScaledOperand(const uint4* floats) {
        const Scale scale(largest_in_line(largest_of<depth>(floats)));
#pragma unroll
        for (int k = 0; k < depth; ++k) m_quads[k] = {floats[k], scale.up};
#pragma unroll
        for (int row = 0; row < 2; ++row)
            m_unscale[row] = __shfl_sync(kWholeWarp, scale.down, 4 * (2 * fragment_quarter() + row));
    }

    /// `weights(k, part)` gives fragments that were scaled by 1 / `weight_unscale`. With one part it is TF32.
    /// Tensor cores truncate as they add, so the small terms have sums of their own and each chain is short.
    template <int parts>
    __device__ __forceinline__ void add_product(Sums& sums, float weight_unscale, auto weights) const {
        Sums large, small[2];
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            const uint4 high = weights(k, 0);
            multiply_add<__half>(large, high, m_quads[k].part[0]);
            if constexpr (parts == 2) {
                multiply_add<__half>(small[0], weights(k, 1), m_quads[k].part[0]);
                multiply_add<__half>(small[1], high, m_quads[k].part[1]);
            }
        }
        if constexpr (parts == 2) {
            small[0].add(small[1]);
            large.add(small[0]);
        }
        sums.add(large, m_unscale[0] * weight_unscale, m_unscale[1] * weight_unscale);
    }

private:
    SplitQuad m_quads[depth];
    /// For the two batch rows of this thread's results.
    float m_unscale[2];
};

}  // namespace rondo::cuda
