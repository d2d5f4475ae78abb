// The product of one panel. 32-bit formats use the tensor cores' own TF32, which has Float32's range and so
// needs no scale; that would cost a small layer more than the second fragment does.
#pragma once

#include "cuda/row_pair.cuh"
#include "cuda/tf32.cuh"

namespace rondo::cuda::compact {

constexpr unsigned kTf32Bits = 0xFFFFE000;

/// A thread's part of the two fragments of weights that meet a panel.
template <Format format>
struct PanelWeights {
    uint4 half[2];

    __device__ __forceinline__ static PanelWeights of(RowPair pair) {
        if constexpr (format == Format::TF32)
            pair = {{for_each_float(pair.row[0], to_tf32), for_each_float(pair.row[1], to_tf32)}};
        return {{pair.half(0), pair.half(1)}};
    }

    /// What the tensor cores cut off a Float32.
    __device__ __forceinline__ uint4 low_part(int which, unsigned kept_bits) const {
        return for_each_float(half[which], [&](float weight) {
            return weight - __uint_as_float(__float_as_uint(weight) & kept_bits);
        });
    }
};

/// A thread's 16 bytes of a panel as the tensor cores take them.
template <Format format>
class PanelOperand {
public:
    __device__ __forceinline__ explicit PanelOperand(uint4 bits) : m_high(bits) {
        if constexpr (format == Format::TF32) m_high = for_each_float(bits, to_tf32);
        if constexpr (format == Format::FLOAT32) {
            const Tf32Parts parts(bits);
            m_high = parts.high;
            m_low = parts.low;
        }
    }

    /// Adds each half of the panel to a sum of its own, which may be the same.
    __device__ __forceinline__ void add_product(Sums& first, Sums& second,
                                                const PanelWeights<format>& weights,
                                                unsigned kept_bits = kTf32Bits) const {
        using Element = ElementOf<format>;
        if constexpr (format == Format::FLOAT32) {
            // Tensor cores truncate as they add, so the small terms go first and each panel starts afresh.
            Sums fresh;
#pragma unroll
            for (int which = 0; which < 2; ++which) {
                multiply_add<float>(fresh, weights.low_part(which, kept_bits), half(m_high, which));
                multiply_add<float>(fresh, weights.half[which], half(m_low, which));
            }
            multiply_add<float>(fresh, weights.half[0], half(m_high, 0));
            multiply_add<float>(fresh, weights.half[1], half(m_high, 1));
            first.add(fresh);
        } else {
            multiply_add<Element>(first, weights.half[0], half(m_high, 0));
            multiply_add<Element>(second, weights.half[1], half(m_high, 1));
        }
    }

private:
    __device__ static Quad half(uint4 bits, int which) {
        return which == 0 ? Quad{bits.x, bits.y} : Quad{bits.z, bits.w};
    }

    uint4 m_high, m_low;
};

}  // namespace rondo::cuda::compact
