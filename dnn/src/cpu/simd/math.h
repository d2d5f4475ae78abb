// The activations on vectors, each within a few units in the last place. NaN passes through all of them.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include "common/cells/activation.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {

RONDO_SIMD_INLINE Floats clamp(Floats x, Floats low, Floats high) {
#if HWY_ARCH_X86
    return hn::Min(high.raw, hn::Max(low.raw, x.raw));  // these return their second operand for a NaN
#else
    return hn::IfThenElse(hn::Lt(x.raw, low.raw), low.raw,
                          hn::IfThenElse(hn::Gt(x.raw, high.raw), high.raw, x.raw));
#endif
}

/// exp(x) = scale·(1 + excess), kept apart so that exp(x) - 1 loses nothing near 0.
struct Exponential {
    Floats scale, excess;

    /// For x from -88, which gives 0, to 88.
    RONDO_SIMD_INLINE explicit Exponential(Floats x) {
        // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
        constexpr float kRounder = 0x1.8p23F + 127;
        const Floats shifted = mul_add(x, 1.44269504F, kRounder);
        const Floats whole = shifted - kRounder;
        const Floats r = HWY_NATIVE_FMA ? mul_add(whole, -0.693147181F, x)
                                        : x - whole * 0.693359375F + whole * 2.12194440e-4F;
        const Floats square = r * r;
        // A minimax fit of (exp(r) - 1 - r) / r² for |r| ≤ ln 2 / 2, evaluated in two halves for latency.
        const Floats low = mul_add(r, 0.166665432F, 0.499999981F);
        const Floats high = mul_add(square, 0.00138825101F, mul_add(r, 0.00836658047F, 0.0416672018F));
        scale = hn::BitCast(Tag{}, hn::ShiftLeft<23>(hn::BitCast(Bits{}, shifted.raw)));
        excess = mul_add(square, mul_add(square, high, low), r);
    }

    RONDO_SIMD_INLINE Floats plus(Floats addend) const { return mul_add(scale, excess, scale + addend); }
};

// The shared maths finds these four by their argument, in place of the standard library's.
RONDO_SIMD_INLINE Floats exp(Floats x) { return Exponential(clamp(x, -88, 88)).plus(0); }
RONDO_SIMD_INLINE Floats expm1(Floats x) { return Exponential(clamp(x, -88, 88)).plus(-1); }
RONDO_SIMD_INLINE Floats log1p(Floats x) { return hn::Log1p(Tag{}, x.raw); }
RONDO_SIMD_INLINE Floats fabs(Floats x) { return hn::Abs(x.raw); }

struct VectorMath {
    RONDO_SIMD_INLINE static Floats sigmoid(Floats x) { return 1 / Exponential(clamp(-x, -87, 88)).plus(1); }

    RONDO_SIMD_INLINE static Floats tanh(Floats x) {
        const Floats grown = Exponential(clamp(x + x, -20, 20)).plus(-1);
        return grown / (grown + 2);
    }

    /// The tail is exp(-z²)·t·P(t), with t = 1 / (1 + z/2) and P a minimax fit.
    RONDO_SIMD_INLINE static Floats normal_cdf(Floats x) {
        constexpr float kFit[] = {0.00725622587F, -0.0675760983F, 0.22817479F,  -0.35286982F, 0.225084255F,
                                  -0.0566644789F, 0.115267842F,   0.118810931F, 0.141486923F, 0.141029422F};
        const Floats t = 1 / mul_add(fabs(x), std::numbers::sqrt2_v<float> / 4, 1);
        Floats fit = kFit[0];
        unrolled<std::size(kFit) - 1>([&](int index) { fit = mul_add(fit, t, kFit[index + 1]); });
        const Floats tail = bell(x) * t * fit;
        return hn::IfThenElse(x < 0, tail.raw, (1 - tail).raw);
    }

    /// exp(-x²/2)
    RONDO_SIMD_INLINE static Floats bell(Floats x) { return exp(x * x * -0.5F); }
};

// The shared maths also finds these two by their arguments.

RONDO_SIMD_INLINE Sloped<Floats> choose(hn::Mask<Tag> condition, Sloped<Floats> yes, Sloped<Floats> no) {
    return {hn::IfThenElse(condition, yes.value.raw, no.value.raw),
            hn::IfThenElse(condition, yes.slope.raw, no.slope.raw)};
}

template <class Math>
RONDO_SIMD_INLINE Sloped<Floats> sloped_gelu(Floats x) {
    constexpr float kDensityAtZero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    const Floats gate = Math::normal_cdf(x);
    return {x * gate, mul_add(x * kDensityAtZero, Math::bell(x), gate)};
}

}  // namespace rondo::cpu::RONDO_SIMD
