// The functions that a cell applies, in two forms, so that rare options cost the usual cells nothing.
#pragma once

#include <limits>

#include "common/cells/activation.h"

namespace rondo {

/// One direction's options, with every DEFAULT resolved. A plain RNN's activation is the candidate's.
struct CellOptions {
    static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

    param::Activation gate{param::ActivationKind::SIGMOID};
    param::Activation candidate{param::ActivationKind::TANH};
    param::Activation cell{param::ActivationKind::TANH};
    float clip = kUnbounded;
    float cell_min = -kUnbounded;
    float cell_max = kUnbounded;
    bool input_forget = false;
    double eps = 0;

    bool operator==(const CellOptions&) const = default;
};

enum Peephole : uint8_t { kInputPeephole, kForgetPeephole, kOutputPeephole, kPeepholes };

template <class Math, class Real>
struct UsualFunctions {
    param::ActivationKind plain_kind;

    RONDO_INLINE explicit UsualFunctions(const CellOptions& options) : plain_kind(options.candidate.kind) {}

    RONDO_INLINE Sloped<Real> plain(Real x) const { return activate_basic<Math>(plain_kind, x); }
    RONDO_INLINE Sloped<Real> gate(Real x) const { return sloped_sigmoid<Math>(x); }
    RONDO_INLINE Sloped<Real> candidate(Real x) const { return sloped_tanh<Math>(x); }
    RONDO_INLINE Sloped<Real> cell(Real x) const { return sloped_tanh<Math>(x); }
    RONDO_INLINE Sloped<Real> bound_cell(Real c) const { return {c, 1}; }
    RONDO_INLINE bool input_forget() const { return false; }
    RONDO_INLINE Real add_peephole(Peephole /*which*/, Real sum, Real /*factor*/) const { return sum; }
};

/// The functions of one hidden unit, since each has its own peepholes.
template <class Math, class Real>
struct CustomFunctions {
    const CellOptions& options;
    bool has_peepholes = false;
    Real peepholes[kPeepholes] = {};

    RONDO_INLINE explicit CustomFunctions(const CellOptions& given) : options(given) {}

    RONDO_INLINE Sloped<Real> plain(Real x) const { return candidate(x); }
    RONDO_INLINE Sloped<Real> gate(Real x) const { return clipped(options.gate, x); }
    RONDO_INLINE Sloped<Real> candidate(Real x) const { return clipped(options.candidate, x); }
    /// As in ONNX Runtime, the clip does not apply to the cell state.
    RONDO_INLINE Sloped<Real> cell(Real x) const { return activate<Math>(options.cell, x); }
    RONDO_INLINE Sloped<Real> bound_cell(Real c) const {
        return sloped_clamp<Real>(c, options.cell_min, options.cell_max);
    }
    RONDO_INLINE bool input_forget() const { return options.input_forget; }
    RONDO_INLINE Real add_peephole(Peephole which, Real sum, Real factor) const {
        return has_peepholes ? sum + peepholes[which] * factor : sum;
    }

private:
    RONDO_INLINE Sloped<Real> clipped(const param::Activation& activation, Real x) const {
        const Sloped<Real> bounded = sloped_clamp<Real>(x, -options.clip, options.clip);
        const Sloped<Real> y = activate<Math>(activation, bounded.value);
        return {y.value, y.slope * bounded.slope};
    }
};

}  // namespace rondo
