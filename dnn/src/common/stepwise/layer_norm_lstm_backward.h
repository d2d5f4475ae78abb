#pragma once

#include "common/stepwise/layer_norm_lstm.h"

namespace rondo::recurrent::stepwise {

template <class Row, class Functions>
class LayerNormLstmBackward : public LayerNormLstmRow<Row, Functions> {
    using Base = LayerNormLstmRow<Row, Functions>;
    using Scalar = Row::Scalar;
    using Real = Row::Real;
    using Base::kGates;
    using Base::kInputSide;
    using Base::kRecurrentSide;
    using Base::row;

public:
    /// The unit's forward step, rebuilt.
    struct Prepared {
        Base::Gates gates;
        Real gamma[kGates], normalized[kGates];
        Real cell_gamma, normalized_c;
        Sloped<Real> shown;
        Row::Beside dy;
    };

    RONDO_INLINE LayerNormLstmBackward(const Row& its_row, auto& team)
        : Base{its_row}, m_statistics(this->saved_statistics()) {
        this->prepare(team, row.plan.hidden_size, preparation());
    }

    RONDO_INLINE void finish(auto& team) {
        NormGradient cell{m_statistics.cell_rstd};
        this->template average<1>(team, cell.means, [&](int unit, Real* sums) {
            const Prepared& prepared = row.scratch.prepared(unit, preparation());
            const auto d_h = row.cell_gradient(unit, prepared.dy);
            NormGradient::add(sums, d_shown(prepared, d_h.to_new) * prepared.cell_gamma,
                              prepared.normalized_c);
            if (!row.plan.projects) row.pass_back_h(unit, d_h, 0);
            row.product(0, unit) = d_h.to_new;
        });
        m_product.rstd = m_statistics.gates_rstd[kRecurrentSide];
        this->template average<kGates>(team, m_product.means,
                                       [&](int unit, Real* sums) { back_through_gates(unit, cell, sums); });
        this->for_units(team, row.plan.plane, [&](int unit) {
            Real d_products[kGates] = {};
            if (unit < row.plan.hidden_size) back_through_product_norm(unit, d_products);
            RONDO_UNROLL
            for (int gate = 0; gate < kGates; ++gate)
                row.set_operand(gate, unit, row.control.across(d_products[gate]));
        });
    }

    RONDO_INLINE void record(auto& team) const {
        NormGradient input{m_statistics.gates_rstd[kInputSide]};
        this->template average<kGates>(team, input.means, [&](int unit, Real* sums) {
            RONDO_UNROLL
            for (int gate = 0; gate < kGates; ++gate)
                NormGradient::add(sums, d_normalized_input(gate, unit), normalized(kInputSide, gate, unit));
        });
        this->for_units(team, row.plan.plane, [&](int unit) {
            GateGradients gradients{};
            if (unit < row.plan.hidden_size) gradients = gate_gradients(unit, input);
            RONDO_UNROLL
            for (int gate = 0; gate < kGates; ++gate) {
                row.set_gradient(kInputWeight, gate, unit, row.control, gradients.input[gate]);
                row.set_gradient(kRecurrentWeight, gate, unit, row.control, gradients.product[gate]);
                row.set_gradient(kInputBias, gate, unit, row.control, gradients.bias[gate]);
                row.set_gradient(kGammaInput, gate, unit, row.control, gradients.input_gamma[gate]);
                row.set_gradient(kGammaRecurrent, gate, unit, row.control, gradients.product_gamma[gate]);
            }
        });
    }

private:
    /// d = rstd·(g - mean(g) - n·mean(g·n)), for the gradient g of the normalized values n.
    struct NormGradient {
        Scalar rstd = 0;
        Scalar means[2] = {};

        RONDO_INLINE static void add(Real* sums, Real gradient, Real normalized) {
            sums[0] += gradient;
            sums[1] += gradient * normalized;
        }
        RONDO_INLINE Real operator()(Real gradient, Real normalized) const {
            return rstd * (gradient - means[0] - normalized * means[1]);
        }
    };

    struct GateGradients {
        Real input[kGates], product[kGates], bias[kGates], input_gamma[kGates], product_gamma[kGates];
    };

    RONDO_INLINE Real normalized(Base::Side side, int gate, int unit) const {
        return row.saved.get(this->normalized_column(side, gate, unit));
    }

    RONDO_INLINE auto preparation() const {
        return [this](int unit) {
            const auto dy = row.beside_h(unit, !row.plan.projects);
            const auto terms =
                this->terms(unit, [&](int gate) { return normalized(kInputSide, gate, unit); });
            const auto product = [&](int gate) { return normalized(kRecurrentSide, gate, unit); };
            const auto gates =
                this->gates(unit, terms, row.saved.get(row.plan.saved_previous_c + unit), product);
            const Real normalized_c = (gates.c.value - m_statistics.cell_mean) * m_statistics.cell_rstd;
            Prepared prepared{
                gates, {}, {}, terms.cell_gamma, normalized_c, this->shown_cell(unit, terms, normalized_c),
                dy};
            RONDO_UNROLL
            for (int gate = 0; gate < kGates; ++gate) {
                prepared.gamma[gate] = terms.gamma[gate];
                prepared.normalized[gate] = product(gate);
            }
            return prepared;
        };
    }

    RONDO_INLINE static Real d_shown(const Prepared& prepared, Real d_h) {
        return d_h * prepared.gates.output.value * prepared.shown.slope;
    }

    /// From the parked gradient of h to those of the totals, which it parks and adds to their norm's sums.
    RONDO_INLINE void back_through_gates(int unit, const NormGradient& cell, Real* norm_sums) const {
        const Prepared& prepared = row.scratch.prepared(unit, preparation());
        const Real d_h = row.product(0, unit);
        const Real shown = d_shown(prepared, d_h);
        const Real carried = row.carried_c(unit);
        const Real d_c = carried + cell(shown * prepared.cell_gamma, prepared.normalized_c);
        GateSums<Real, kGates> sums;
        const Real d_previous =
            prepared.gates.backward(this->functions(unit), d_h * prepared.shown.value, d_c, sums);
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            row.product(gate, unit) = sums.input[gate];
            NormGradient::add(norm_sums, sums.input[gate] * prepared.gamma[gate], prepared.normalized[gate]);
        }
        row.carry_c(unit, row.control.if_live(row.control.across(d_previous), carried));
        row.template set_peephole_gradients<Functions>(unit, prepared.gates, sums);
        row.set_gradient(kGammaCell, 0, unit, row.control, shown * prepared.normalized_c);
        row.set_gradient(kBetaCell, 0, unit, row.control, shown);
    }

    RONDO_INLINE void back_through_product_norm(int unit, Real* d_products) const {
        const Prepared& prepared = row.scratch.prepared(unit, preparation());
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate)
            d_products[gate] =
                m_product(row.product(gate, unit) * prepared.gamma[gate], prepared.normalized[gate]);
    }

    RONDO_INLINE Real d_normalized_input(int gate, int unit) const {
        return row.product(gate, unit) * row.vector(kGammaInput, gate, unit);
    }

    RONDO_INLINE GateGradients gate_gradients(int unit, const NormGradient& input) const {
        const Prepared& prepared = row.scratch.prepared(unit, preparation());
        GateGradients gradients;
        back_through_product_norm(unit, gradients.product);
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            const Real d_total = row.product(gate, unit);
            const Real normalized_input = normalized(kInputSide, gate, unit);
            gradients.input[gate] = input(d_normalized_input(gate, unit), normalized_input);
            gradients.bias[gate] = d_total;
            gradients.input_gamma[gate] = d_total * normalized_input;
            gradients.product_gamma[gate] = d_total * prepared.normalized[gate];
        }
        return gradients;
    }

    Base::Statistics m_statistics;
    NormGradient m_product;
};

}  // namespace rondo::recurrent::stepwise
