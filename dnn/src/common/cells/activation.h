#pragma once

#include <cmath>
#include <numbers>

#include "common/portable.h"
#include "rondo/param.h"

namespace rondo {

/// A function's value and derivative at one point. Forward code ignores the slope, and so never computes it.
template <class Real>
struct Sloped {
    Real value, slope;
};

/// The standard library's accuracy. A backend may bring a faster Math for narrow types.
struct ExactMath {
    template <class Real>
    RONDO_INLINE static Real sigmoid(Real x) {
        return 1 / (1 + std::exp(-x));
    }
    template <class Real>
    RONDO_INLINE static Real tanh(Real x) {
        return std::tanh(x);
    }
    /// The standard normal distribution function.
    template <class Real>
    RONDO_INLINE static Real normal_cdf(Real x) {
        return std::erfc(x * static_cast<Real>(-std::numbers::sqrt2 / 2)) / 2;
    }
};

template <class Math, class Real>
RONDO_INLINE Sloped<Real> sloped_sigmoid(Real x) {
    const Real y = Math::sigmoid(x);
    return {y, y * (1 - y)};
}

template <class Math, class Real>
RONDO_INLINE Sloped<Real> sloped_tanh(Real x) {
    const Real y = Math::tanh(x);
    return {y, 1 - y * y};
}

template <class Math, class Real>
RONDO_INLINE Sloped<Real> sloped_silu(Real x) {
    const Sloped<Real> gate = sloped_sigmoid<Math>(x);
    return {x * gate.value, gate.value + x * gate.slope};
}

/// The form with the error function.
template <class Math, class Real>
RONDO_INLINE Sloped<Real> sloped_gelu(Real x) {
    constexpr auto kDensityAtZero = static_cast<Real>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    const Real gate = Math::normal_cdf(x);
    return {x * gate, gate + x * kDensityAtZero * std::exp(-x * x / 2)};
}

/// NaN passes through, here and below.
template <class Real>
RONDO_INLINE Sloped<Real> sloped_relu(Real x) {
    return x <= 0 ? Sloped<Real>{0, 0} : Sloped<Real>{x, 1};
}

template <class Real>
RONDO_INLINE Sloped<Real> sloped_clamp(Real x, Real low, Real high) {
    if (x < low) return {low, 0};
    if (x > high) return {high, 0};
    return {x, 1};
}

RONDO_INLINE bool is_basic(param::ActivationKind kind) { return kind <= param::ActivationKind::SIGMOID; }

template <class Math, class Real>
RONDO_INLINE Sloped<Real> activate_basic(param::ActivationKind kind, Real x) {
    using Kind = param::ActivationKind;
    if (kind == Kind::TANH) return sloped_tanh<Math>(x);
    if (kind == Kind::SIGMOID) return sloped_sigmoid<Math>(x);
    return kind == Kind::RELU ? sloped_relu(x) : Sloped<Real>{x, 1};
}

/// ONNX's definitions.
template <class Math, class Real>
RONDO_INLINE Sloped<Real> activate(const param::Activation& activation, Real x) {
    using Kind = param::ActivationKind;
    const Real alpha = activation.alpha;
    const Real beta = activation.beta;
    switch (activation.kind) {
        case Kind::AFFINE: return {alpha * x + beta, alpha};
        case Kind::LEAKY_RELU: return x < 0 ? Sloped<Real>{alpha * x, alpha} : Sloped<Real>{x, 1};
        case Kind::THRESHOLDED_RELU: return x <= alpha ? Sloped<Real>{0, 0} : Sloped<Real>{x, 1};
        case Kind::SCALED_TANH: {
            const Sloped<Real> y = sloped_tanh<Math>(beta * x);
            return {alpha * y.value, alpha * beta * y.slope};
        }
        case Kind::HARD_SIGMOID: {
            const Sloped<Real> y = sloped_clamp<Real>(alpha * x + beta, 0, 1);
            return {y.value, alpha * y.slope};
        }
        case Kind::ELU: {
            const Real below = alpha * std::expm1(x);
            return x < 0 ? Sloped<Real>{below, below + alpha} : Sloped<Real>{x, 1};
        }
        case Kind::SOFTSIGN: {
            const Real inverse = 1 / (1 + std::fabs(x));
            return {x * inverse, inverse * inverse};
        }
        case Kind::SOFTPLUS:
            return {sloped_relu(x).value + std::log1p(std::exp(-std::fabs(x))), Math::sigmoid(x)};
        default: return activate_basic<Math>(activation.kind, x);
    }
}

}  // namespace rondo
