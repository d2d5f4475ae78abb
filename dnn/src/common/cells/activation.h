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

/// A vector type brings its own, for the masks that its comparisons give.
template <class Real>
RONDO_INLINE Sloped<Real> choose(bool condition, Sloped<Real> yes, Sloped<Real> no) {
    return condition ? yes : no;
}

/// NaN passes through, here and below.
template <class Real>
RONDO_INLINE Sloped<Real> sloped_relu(Real x) {
    return choose(x <= 0, {0, 0}, Sloped<Real>{x, 1});
}

template <class Real>
RONDO_INLINE Sloped<Real> sloped_clamp(Real x, Real low, Real high) {
    return choose(x < low, {low, 0}, choose(high < x, {high, 0}, Sloped<Real>{x, 1}));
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
    using std::exp, std::expm1, std::fabs, std::log1p;
    const Real alpha = activation.alpha;
    const Real beta = activation.beta;
    const Sloped<Real> same{x, 1};
    switch (activation.kind) {
        case Kind::AFFINE: return {alpha * x + beta, alpha};
        case Kind::LEAKY_RELU: return choose(x < 0, {alpha * x, alpha}, same);
        case Kind::THRESHOLDED_RELU: return choose(x <= alpha, {0, 0}, same);
        case Kind::SCALED_TANH: {
            const Sloped<Real> y = sloped_tanh<Math>(beta * x);
            return {alpha * y.value, alpha * beta * y.slope};
        }
        case Kind::HARD_SIGMOID: {
            const Sloped<Real> y = sloped_clamp<Real>(alpha * x + beta, 0, 1);
            return {y.value, alpha * y.slope};
        }
        case Kind::ELU: {
            const Real below = alpha * expm1(x);
            return choose(x < 0, {below, below + alpha}, same);
        }
        case Kind::SOFTSIGN: {
            const Real inverse = 1 / (1 + fabs(x));
            return {x * inverse, inverse * inverse};
        }
        case Kind::SOFTPLUS: return {sloped_relu(x).value + log1p(exp(-fabs(x))), Math::sigmoid(x)};
        default: return activate_basic<Math>(activation.kind, x);
    }
}

}  // namespace rondo
