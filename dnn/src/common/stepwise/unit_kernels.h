// The kernels that work on one hidden unit of one row.
#pragma once

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/stepwise/step.h"

namespace rondo::recurrent::stepwise {

template <class Step, class Cell, class Functions>
struct CellForward {
    using Real = typename Step::Real;
    static constexpr CellShape kShape = Cell::kShape;
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        const StepControl control = step.control(row, unit, step.hidden_size);
        GateSums<Real, kShape.gates> sums;
        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate) {
            sums.input[gate] = Step::read(step.sweep.inputs, row, step.column(gate, unit)) +
                               step.vector(kInputBias, row, gate, unit);
            sums.recurrent[gate] =
                control.across(step.product(row, gate, unit)) + step.vector(kRecurrentBias, row, gate, unit);
        }
        const State<Real> carried = kShape.has_cell_state ? State<Real>{0, step.carried_c(row, unit)}
                                                          : State<Real>{step.carried_h(row, unit)};
        const State<Real> previous{control.across(carried.h), control.across(carried.c)};
        Real saved[kShape.saved];
        const State<Real> next =
            Cell::forward(step.template functions<Functions>(unit), sums, previous, saved);

        RONDO_UNROLL
        for (int plane = 0; plane < kShape.saved; ++plane)
            step.save(row, step.column(plane, unit), saved[plane]);
        if constexpr (kShape.has_cell_state) {
            step.save(row, step.saved_row.previous_c + unit, previous.c);
            step.carry_c(row, unit, control.if_live(next.c, carried.c));
        }
        step.emit_h(row, unit, next.h);
    }
};

template <class Step, class Cell, class Functions>
struct CellBackward {
    using Real = typename Step::Real;
    static constexpr CellShape kShape = Cell::kShape;
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        const StepControl control = step.control(row, unit, step.hidden_size);
        Real saved[kShape.saved];
        RONDO_UNROLL
        for (int plane = 0; plane < kShape.saved; ++plane)
            saved[plane] = step.saved(row, step.column(plane, unit));
        const State<Real> previous = kShape.has_cell_state
                                         ? State<Real>{0, step.saved(row, step.saved_row.previous_c + unit)}
                                         : State<Real>{step.saved(row, step.saved_row.previous_h + unit)};
        const auto d_h = step.projects ? typename Step::HiddenGradient{0, step.product(row, 0, unit), 0}
                                       : step.hidden_gradient(row, unit);
        const Real d_c = kShape.has_cell_state ? step.carried_c(row, unit) : 0;
        const auto functions = step.template functions<Functions>(unit);
        GateSums<Real, kShape.gates> sums;
        const State<Real> direct = Cell::backward(functions, saved, previous, {d_h.to_new, d_c}, sums);

        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate) {
            step.set_gate_gradients(row, step.column(gate, unit), control, sums.input[gate],
                                    sums.recurrent[gate]);
        }
        if (!step.projects) step.pass_back_h(row, unit, d_h, direct.h);
        if constexpr (kShape.has_cell_state) {
            step.carry_c(row, unit, control.if_live(control.across(direct.c), d_c));
            step.set_peephole_gradients(row, unit, cells::Lstm::Gates<Real>(functions, saved, previous.c),
                                        sums);
        }
    }
};

/// After the projection's product.
template <class Step>
struct ProjectionForward {
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        step.finish_h(row, unit, step.product(row, 0, unit));
    }
};

/// Before the product that takes the gradient back through the projection.
template <class Step>
struct ProjectionBackward {
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        const auto d_h = step.hidden_gradient(row, unit);
        step.set_gradient(kProjection, row, unit,
                          step.control(row, unit, step.state_size).if_live(d_h.to_new));
        step.pass_back_h(row, unit, d_h, 0);
    }
};

/// A reset-before GRU's r·h, between its two products.
template <class Step>
struct ResetForward {
    static constexpr int kGate = cells::ResetBeforeGru::kReset;
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        const auto total = Step::read(step.sweep.inputs, row, step.column(kGate, unit)) +
                           step.vector(kInputBias, row, kGate, unit) +
                           (step.product(row, kGate, unit) + step.vector(kRecurrentBias, row, kGate, unit));
        const auto reset = step.template functions<typename Step::Custom>(unit).gate(total).value;
        step.set_inner(row, unit,
                       step.control(row, unit, step.hidden_size).across(reset * step.carried_h(row, unit)));
    }
};

/// From the gradient of r·h to those of r and h. The cell's kernel has left the gradient of h in h_out.
template <class Step>
struct ResetBackward {
    using Real = typename Step::Real;
    static constexpr int kGate = cells::ResetBeforeGru::kReset;
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t unit) const {
        const StepControl control = step.control(row, unit, step.hidden_size);
        const Sloped<Real> reset = step.template functions<typename Step::Custom>(unit).gate(
            step.saved(row, step.column(kGate, unit)));
        const Real d_inner = step.product(row, 0, unit);
        const Real d_reset =
            control.across(d_inner * step.saved(row, step.saved_row.previous_h + unit) * reset.slope);
        step.set_gate_gradients(row, step.column(kGate, unit), control, d_reset, d_reset);
        if (unit < step.hidden_size)
            step.sweep.h_out.template at<Real>(0, row, unit) += control.across(d_inner * reset.value);
    }
};

}  // namespace rondo::recurrent::stepwise
