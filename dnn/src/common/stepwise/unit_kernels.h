// The kernels that work on one hidden unit of one row. A constructor reads all that does not depend on the
// latest product, so that a sweep can run it while that is on its way; finish() does the rest.
#pragma once

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/stepwise/row.h"

namespace rondo::recurrent::stepwise {

template <class ItsRow>
struct UnitKernel {
    using RowType = ItsRow;
    static constexpr bool kSpansRow = false;
    const ItsRow& row;
    int unit;
};

template <class Row, class Cell, class Functions>
class CellForward : public UnitKernel<Row> {
    using Real = Row::Real;
    using UnitKernel<Row>::row;
    using UnitKernel<Row>::unit;
    static constexpr CellShape kShape = Cell::kShape;

public:
    RONDO_INLINE CellForward(const Row& its_row, int its_unit)
        : UnitKernel<Row>{its_row, its_unit},
          m_functions(row.template functions<Functions>(unit)),
          m_old_h(row.beside_h(unit, !row.plan.projects)),
          m_old_c(kShape.has_cell_state ? row.carried_c(unit) : Real{0}) {
        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate) {
            m_sums.input[gate] = row.inputs.get(row.column(gate, unit)) + row.vector(kInputBias, gate, unit);
            m_sums.recurrent[gate] = row.vector(kRecurrentBias, gate, unit);
        }
    }

    RONDO_INLINE void finish() {
        const StepControl control = row.cell_control(unit);
        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate)
            m_sums.recurrent[gate] += control.across(row.product(gate, unit));
        const State<Real> previous{control.across(m_old_h.value), control.across(m_old_c)};
        Real saved[kShape.saved];
        const State<Real> next = Cell::forward(m_functions, m_sums, previous, saved);

        row.emit_h(unit, m_old_h, next.h);
        if constexpr (kShape.has_cell_state) row.carry_c(unit, control.if_live(next.c, m_old_c));
        if (!row.saved) return;
        RONDO_UNROLL
        for (int plane = 0; plane < kShape.saved; ++plane)
            row.saved.write(row.column(plane, unit), saved[plane]);
        if constexpr (kShape.has_cell_state) row.saved.write(row.plan.saved_previous_c + unit, previous.c);
    }

private:
    Functions m_functions;
    Row::Beside m_old_h;
    Real m_old_c;
    GateSums<Real, kShape.gates> m_sums;
};

template <class Row, class Cell, class Functions>
class CellBackward : public UnitKernel<Row> {
    using Real = Row::Real;
    using UnitKernel<Row>::row;
    using UnitKernel<Row>::unit;
    static constexpr CellShape kShape = Cell::kShape;

public:
    RONDO_INLINE CellBackward(const Row& its_row, int its_unit)
        : UnitKernel<Row>{its_row, its_unit},
          m_functions(row.template functions<Functions>(unit)),
          m_dy(row.beside_h(unit, !row.plan.projects)) {
        RONDO_UNROLL
        for (int plane = 0; plane < kShape.saved; ++plane)
            m_saved[plane] = row.saved.get(row.column(plane, unit));
        if constexpr (kShape.has_cell_state) {
            m_previous.c = row.saved.get(row.plan.saved_previous_c + unit);
            m_d_c = row.carried_c(unit);
        } else {
            m_previous.h = row.saved.get(row.plan.saved_previous_h + unit);
        }
    }

    RONDO_INLINE void finish() const {
        const auto d_h = row.cell_gradient(unit, m_dy);
        GateSums<Real, kShape.gates> sums;
        const State<Real> direct =
            Cell::backward(m_functions, m_saved, m_previous, {d_h.to_new, m_d_c}, sums);

        RONDO_UNROLL
        for (int gate = 0; gate < kShape.gates; ++gate)
            row.template set_gate_gradients<kShape.adds_sums>(gate, unit, sums.input[gate],
                                                              sums.recurrent[gate]);
        if (!row.plan.projects) row.pass_back_h(unit, d_h, direct.h);
        if constexpr (kShape.has_cell_state) {
            const StepControl control = row.cell_control(unit);
            row.carry_c(unit, control.if_live(control.across(direct.c), m_d_c));
            row.template set_peephole_gradients<Functions>(
                unit, cells::Lstm::Gates<Real>(m_functions, m_saved, m_previous.c), sums);
        }
    }

private:
    Functions m_functions;
    Row::Beside m_dy;
    Real m_saved[kShape.saved];
    State<Real> m_previous;
    Real m_d_c{0};
};

/// Forward follows the projection's product. Backward comes before the one that goes back through it.
template <class Row, bool backward>
class Projection : public UnitKernel<Row> {
    using UnitKernel<Row>::row;
    using UnitKernel<Row>::unit;

public:
    RONDO_INLINE Projection(const Row& its_row, int its_unit)
        : UnitKernel<Row>{its_row, its_unit}, m_beside(row.beside_h(unit)) {}

    RONDO_INLINE void finish() const {
        if constexpr (backward) {
            const auto d_h = row.hidden_gradient(unit, m_beside);
            const StepControl control = row.state_control(unit);
            row.set_operand(row.plan.gates, unit, control.if_live(d_h.to_new));
            row.set_gradient(kProjection, 0, unit, control, d_h.to_new);
            row.pass_back_h(unit, d_h, 0);
        } else {
            row.finish_h(unit, m_beside, row.product(0, unit));
        }
    }

private:
    Row::Beside m_beside;
};

/// Between a reset-before GRU's two products: r·h, or from its gradient to those of r and h.
template <class Row, bool backward>
class Reset : public UnitKernel<Row> {
    using Real = Row::Real;
    using UnitKernel<Row>::row;
    using UnitKernel<Row>::unit;
    static constexpr int kGate = cells::ResetBeforeGru::kReset;

public:
    RONDO_INLINE Reset(const Row& its_row, int its_unit) : UnitKernel<Row>{its_row, its_unit} {
        if constexpr (backward) {
            m_input = row.saved.get(row.column(kGate, unit));
            m_old_h = row.saved.get(row.plan.saved_previous_h + unit);
        } else {
            m_input = row.inputs.get(row.column(kGate, unit)) + row.vector(kInputBias, kGate, unit);
            m_bias = row.vector(kRecurrentBias, kGate, unit);
            m_old_h = row.beside_h(unit).value;
        }
    }

    RONDO_INLINE void finish() const {
        const StepControl control = row.cell_control(unit);
        const typename Row::Custom functions(row.sweep.options);
        if constexpr (backward) {
            const Sloped<Real> reset = functions.gate(m_input);
            const Real d_inner = row.product(0, unit);
            const Real d_reset = control.across(d_inner * m_old_h * reset.slope);
            if (unit < row.plan.hidden_size)
                row.scratch.add_to_h(unit, control.across(d_inner * reset.value));
            row.template set_gate_gradients<true>(kGate, unit, d_reset, d_reset);
        } else {
            const Real reset = functions.gate(m_input + (row.product(kGate, unit) + m_bias)).value;
            row.set_inner(unit, control.across(reset * m_old_h));
        }
    }

private:
    Real m_input, m_bias = 0, m_old_h;
};

}  // namespace rondo::recurrent::stepwise
