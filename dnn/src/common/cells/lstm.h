#pragma once

#include "common/cells/cell.h"

namespace rondo::cells {

/// c' = f·c + i·g and h' = o·cell(c')
struct Lstm {
    enum Gate : uint8_t { kInput, kForget, kCandidate, kOutput };
    static constexpr CellShape kShape{.gates = 4, .saved = 4, .has_cell_state = true, .adds_sums = true};

    /// The step up to the new cell state, where LayerNormLSTM puts its third norm.
    template <class Real>
    struct Gates {
        Sloped<Real> input, forget, candidate, output, c;
        Real previous_c;

        RONDO_INLINE Gates(const auto& functions, const Real* totals, Real old_c) : previous_c(old_c) {
            input = functions.gate(functions.add_peephole(kInputPeephole, totals[kInput], old_c));
            forget = functions.input_forget()
                         ? Sloped<Real>{1 - input.value, 0}
                         : functions.gate(functions.add_peephole(kForgetPeephole, totals[kForget], old_c));
            candidate = functions.candidate(totals[kCandidate]);
            c = functions.bound_cell(forget.value * old_c + input.value * candidate.value);
            output = functions.gate(functions.add_peephole(kOutputPeephole, totals[kOutput], c.value));
        }

        /// From the gradients of o and c' to those of the totals. Returns the gradient of the old c.
        RONDO_INLINE Real backward(const auto& functions, Real d_output, Real d_c,
                                   GateSums<Real, 4>& sums) const {
            sums.set_both(kOutput, d_output * output.slope);
            const Real d_raw = functions.add_peephole(kOutputPeephole, d_c, sums.input[kOutput]) * c.slope;
            const Real input_effect =
                functions.input_forget() ? candidate.value - previous_c : candidate.value;
            sums.set_both(kInput, d_raw * (input_effect * input.slope));
            sums.set_both(kForget, d_raw * (previous_c * forget.slope));
            sums.set_both(kCandidate, d_raw * (input.value * candidate.slope));
            const Real d_old =
                functions.add_peephole(kInputPeephole, d_raw * forget.value, sums.input[kInput]);
            return functions.add_peephole(kForgetPeephole, d_old, sums.input[kForget]);
        }

        RONDO_INLINE Real peephole_gradient(int which, const GateSums<Real, 4>& sums) const {
            if (which == kOutputPeephole) return sums.input[kOutput] * c.value;
            return sums.input[which == kInputPeephole ? kInput : kForget] * previous_c;
        }
    };

    template <class Real>
    RONDO_INLINE static State<Real> forward(const auto& functions, const GateSums<Real, 4>& sums,
                                            State<Real> previous, Real* saved) {
        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate) saved[gate] = sums.total(gate);
        const Gates<Real> gates(functions, saved, previous.c);
        return {gates.output.value * functions.cell(gates.c.value).value, gates.c.value};
    }

    template <class Real>
    RONDO_INLINE static State<Real> backward(const auto& functions, const Real* saved, State<Real> previous,
                                             State<Real> gradient, GateSums<Real, 4>& sums) {
        const Gates<Real> gates(functions, saved, previous.c);
        const Sloped<Real> shown = functions.cell(gates.c.value);
        const Real d_c = gradient.c + gradient.h * (gates.output.value * shown.slope);
        return {0, gates.backward(functions, gradient.h * shown.value, d_c, sums)};
    }
};

/// Saves both normalized products. Its norms span a row, so its maths is a row program:
/// stepwise/layer_norm_lstm.h.
constexpr CellShape kLayerNormLstmShape{.gates = 4, .saved = 8, .has_cell_state = true, .adds_sums = false};

}  // namespace rondo::cells
