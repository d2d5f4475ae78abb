// LayerNormLSTM's step for one row:
//   totals = gamma_x·norm(x·weight_ih) + gamma_h·norm(h·weight_hh) + biases, each norm across all four gates
//   h' = o·cell(gamma_c·norm(c') + beta_c), and the raw c' is carried on
// Only finish() lies between one product and the next: the constructor needs no product, and record() gives
// no operand. A team member always takes the same units, so it may park values among their products.
#pragma once

#include "common/cells/lstm.h"
#include "common/stepwise/row.h"

namespace rondo::recurrent::stepwise {

template <class Row, class Functions>
struct LayerNormLstmRow {
    using RowType = Row;
    using Scalar = typename Row::Scalar;
    using Real = typename Row::Real;
    using Gates = cells::Lstm::Gates<Real>;
    static constexpr bool kSpansRow = true;

    static constexpr int kGates = cells::Lstm::kShape.gates;
    enum Side : uint8_t { kInputSide, kRecurrentSide, kSides };

    struct Statistics {
        Scalar gates_rstd[kSides];
        Scalar cell_mean, cell_rstd;
    };

    /// What a unit's totals and h are made from, besides the recurrent product and c.
    struct Terms {
        /// The biases and the input's side.
        Real given[kGates];
        Real gamma[kGates];
        Real cell_gamma, cell_beta;
    };

    const Row& row;

    RONDO_INLINE int normalized_column(Side side, int gate, int unit) const {
        return row.column(side * kGates + gate, unit);
    }
    RONDO_INLINE Statistics& saved_statistics() const {
        return reinterpret_cast<Statistics&>(row.saved[row.plan.saved_statistics]);
    }
    RONDO_INLINE Functions functions(int unit) const { return row.template functions<Functions>(unit); }

    RONDO_INLINE Terms terms(int unit, auto normalized_input) const {
        Terms terms;
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            terms.given[gate] = row.vector(kInputBias, gate, unit) + row.vector(kRecurrentBias, gate, unit) +
                                row.vector(kGammaInput, gate, unit) * normalized_input(gate);
            terms.gamma[gate] = row.vector(kGammaRecurrent, gate, unit);
        }
        terms.cell_gamma = row.vector(kGammaCell, 0, unit);
        terms.cell_beta = row.vector(kBetaCell, 0, unit);
        return terms;
    }

    RONDO_INLINE Gates gates(int unit, const Terms& terms, Real previous_c, auto normalized_product) const {
        Real totals[kGates];
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate)
            totals[gate] = terms.given[gate] + terms.gamma[gate] * normalized_product(gate);
        return Gates(functions(unit), totals, previous_c);
    }

    RONDO_INLINE Sloped<Real> shown_cell(int unit, const Terms& terms, Real normalized_c) const {
        return functions(unit).cell(terms.cell_gamma * normalized_c + terms.cell_beta);
    }

    RONDO_INLINE static void for_units(const auto& team, int units, auto action) {
        team.for_each(units / Row::kUnits, [&](int index) { action(index * Row::kUnits); });
    }
    RONDO_INLINE void prepare(const auto& team, int units, auto compute) const {
        for_units(team, units, [&](int unit) { row.scratch.prepare(unit, compute); });
    }

    /// The means of what `add(unit, sums)` adds to two sums, which is `terms` values for each unit.
    template <int terms>
    RONDO_INLINE void average(auto& team, Scalar (&means)[2], auto add) const {
        Real sums[2] = {};
        for_units(team, row.plan.hidden_size, [&](int unit) { add(unit, sums); });
        for (int i = 0; i < 2; ++i) means[i] = total_of(sums[i]);
        team.sum(means);
        for (Scalar& mean : means) mean *= per_unit / terms;
    }

    Scalar per_unit = 1 / static_cast<Scalar>(row.plan.hidden_size);
};

template <class Row, class Functions>
class LayerNormLstmForward : public LayerNormLstmRow<Row, Functions> {
    using Base = LayerNormLstmRow<Row, Functions>;
    using Scalar = typename Row::Scalar;
    using Real = typename Row::Real;
    using Base::kGates;
    using Base::row;
    enum Parked : uint8_t { kCellState = kGates, kOutputGate };
    static_assert(kOutputGate + 1 == kGates + StepPlan::kParkedPlanes);

public:
    struct Prepared {
        typename Base::Terms terms;
        typename Row::Beside old_h;
    };

    RONDO_INLINE LayerNormLstmForward(const Row& its_row, auto& team) : Base{its_row} {
        m_input = gate_norm(team, [&](int gate, int unit) { return input(gate, unit); });
        this->prepare(team, row.plan.plane, preparation());
    }

    RONDO_INLINE void finish(auto& team) {
        m_product = gate_norm(team, [&](int gate, int unit) { return product(gate, unit); });
        m_cell = norm<1>(
            team, [&](int /*term*/, int unit) { return update_cell(unit); },
            [&](int /*term*/, int unit) { return row.product(kCellState, unit); });
        this->for_units(team, row.plan.plane, [&](int unit) {
            const Prepared& prepared = row.scratch.prepared(unit, preparation());
            const Real shown =
                this->shown_cell(unit, prepared.terms, m_cell(row.product(kCellState, unit))).value;
            row.emit_h(unit, prepared.old_h, row.product(kOutputGate, unit) * shown);
        });
    }

    RONDO_INLINE void record(auto& team) const {
        if (!row.saved) return;
        this->for_units(team, row.plan.hidden_size, [&](int unit) {
            Real normalized[Base::kSides * kGates];
            RONDO_UNROLL
            for (int gate = 0; gate < kGates; ++gate) {
                normalized[Base::kInputSide * kGates + gate] = m_input(input(gate, unit));
                normalized[Base::kRecurrentSide * kGates + gate] = m_product(product(gate, unit));
            }
            RONDO_UNROLL
            for (int plane = 0; plane < Base::kSides * kGates; ++plane)
                row.saved.write(row.column(plane, unit), normalized[plane]);
            if (unit == 0)
                this->saved_statistics() = {{m_input.rstd, m_product.rstd}, m_cell.mean, m_cell.rstd};
        });
    }

private:
    struct Norm {
        Scalar mean = 0, rstd = 0;

        RONDO_INLINE Real operator()(Real value) const { return (value - mean) * rstd; }
    };

    RONDO_INLINE Real input(int gate, int unit) const { return row.inputs.get(row.column(gate, unit)); }
    RONDO_INLINE Real product(int gate, int unit) const {
        return row.control.across(row.product(gate, unit));
    }

    RONDO_INLINE auto preparation() const {
        return [this](int unit) {
            return Prepared{this->terms(unit, [&](int gate) { return m_input(input(gate, unit)); }),
                            row.beside_h(unit, !row.plan.projects)};
        };
    }

    /// `first(term, unit)` gives each value. If their mean is larger than their spread, the mean square has
    /// lost the variance's digits, and a second pass takes the values from `again`.
    template <int terms>
    RONDO_INLINE Norm norm(auto& team, auto first, auto again) const {
        const auto moments_about = [&](Scalar origin, auto value, Scalar(&moments)[2]) {
            this->template average<terms>(team, moments, [&](int unit, Real* sums) {
                RONDO_UNROLL
                for (int term = 0; term < terms; ++term) {
                    const Real deviation = value(term, unit) - origin;
                    sums[0] += deviation;
                    sums[1] += deviation * deviation;
                }
            });
        };
        Scalar moments[2];
        moments_about(0, first, moments);
        const Scalar mean = moments[0];
        if (shared_by_team(2 * mean * mean >= moments[1])) moments_about(mean, again, moments);
        return {mean, inverse_root(std::abs(moments[1] - moments[0] * moments[0]) + m_eps)};
    }
    RONDO_INLINE Norm gate_norm(auto& team, auto value) const { return norm<kGates>(team, value, value); }

    /// A vote shows the GPU's compiler that no warp splits here.
    RONDO_INLINE static bool shared_by_team(bool condition) {
#ifdef __CUDA_ARCH__
        return __any_sync(~0U, condition);
#else
        return condition;
#endif
    }

    RONDO_INLINE static Scalar inverse_root(Scalar value) {
#ifdef __CUDA_ARCH__
        return rsqrt(value);
#else
        return 1 / std::sqrt(value);
#endif
    }

    RONDO_INLINE Real update_cell(int unit) const {
        const Real carried = row.carried_c(unit);
        const auto gates =
            this->gates(unit, row.scratch.prepared(unit, preparation()).terms, row.control.across(carried),
                        [&](int gate) { return m_product(product(gate, unit)); });
        row.saved.write(row.plan.saved_previous_c + unit, gates.previous_c);
        row.carry_c(unit, row.control.if_live(gates.c.value, carried));
        row.product(kOutputGate, unit) = gates.output.value;
        return row.product(kCellState, unit) = gates.c.value;
    }

    Scalar m_eps = static_cast<Scalar>(row.sweep.options.eps);
    Norm m_input, m_product, m_cell;
};

template <class Row, class Functions>
class LayerNormLstmBackward : public LayerNormLstmRow<Row, Functions> {
    using Base = LayerNormLstmRow<Row, Functions>;
    using Scalar = typename Row::Scalar;
    using Real = typename Row::Real;
    using Base::kGates;
    using Base::kInputSide;
    using Base::kRecurrentSide;
    using Base::row;

public:
    /// The unit's forward step, rebuilt.
    struct Prepared {
        typename Base::Gates gates;
        Real gamma[kGates], normalized[kGates];
        Real cell_gamma, normalized_c;
        Sloped<Real> shown;
        typename Row::Beside dy;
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

    RONDO_INLINE Real normalized(typename Base::Side side, int gate, int unit) const {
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

    typename Base::Statistics m_statistics;
    NormGradient m_product;
};

}  // namespace rondo::recurrent::stepwise
