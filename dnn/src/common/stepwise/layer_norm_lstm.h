// LayerNormLSTM's step for one row:
//   totals = gamma_x·norm(x·weight_ih) + gamma_h·norm(h·weight_hh) + biases, each norm across all four gates
//   h' = o·cell(gamma_c·norm(c') + beta_c), and the raw c' is carried on
// A team member always takes the same units, so it may park values in its own part of `products`.
#pragma once

#include "common/cells/lstm.h"
#include "common/stepwise/step.h"

namespace rondo::recurrent::stepwise {

template <class Step>
struct LayerNormLstmRow {
    using Real = typename Step::Real;
    using Gates = cells::Lstm::Gates<Real>;
    static constexpr int kGates = cells::Lstm::kShape.gates;
    enum Side : uint8_t { kInputSide, kRecurrentSide, kSides };

    struct Statistics {
        Real gates_rstd[kSides];
        Real cell_mean, cell_rstd;
    };

    Step step;

    RONDO_INLINE static WeightKind gamma_of(int side) {
        return side == kInputSide ? kGammaInput : kGammaRecurrent;
    }
    RONDO_INLINE int64_t normalized_column(int side, int gate, int64_t unit) const {
        return step.column(side * kGates + gate, unit);
    }
    RONDO_INLINE Statistics& statistics(int64_t row) const {
        return *reinterpret_cast<Statistics*>(
            &step.sweep.saved.template at<typename Step::Storage>(0, row, step.saved_row.statistics));
    }
    RONDO_INLINE Real rstd(Real variance) const {
        return 1 / std::sqrt(variance + static_cast<Real>(step.sweep.options.eps));
    }
    RONDO_INLINE auto functions(int64_t unit) const {
        return step.template functions<typename Step::Custom>(unit);
    }

    /// `normalized(side, gate)` gives the unit's normalized products.
    RONDO_INLINE Gates gates(int64_t row, int64_t unit, Real previous_c, auto normalized) const {
        Real totals[kGates];
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            totals[gate] =
                step.vector(kInputBias, row, gate, unit) + step.vector(kRecurrentBias, row, gate, unit);
            RONDO_UNROLL
            for (int side = 0; side < kSides; ++side)
                totals[gate] += step.vector(gamma_of(side), 0, gate, unit) * normalized(side, gate);
        }
        return Gates(functions(unit), totals, previous_c);
    }

    RONDO_INLINE Sloped<Real> shown_cell(int64_t unit, Real normalized_c) const {
        return functions(unit).cell(step.vector(kGammaCell, 0, 0, unit) * normalized_c +
                                    step.vector(kBetaCell, 0, 0, unit));
    }

    /// The means over the row's units of the `count` terms that `add(unit, sums)` adds.
    template <int count>
    RONDO_INLINE void average(const auto& team, Real (&means)[count], int terms_per_unit, auto add) const {
        for (Real& mean : means) mean = 0;
        team.for_each(step.hidden_size, [&](int64_t unit) { add(unit, means); });
        team.sum(means);
        for (Real& mean : means) mean /= static_cast<Real>(terms_per_unit * step.hidden_size);
    }
};

template <class Step>
struct LayerNormLstmForward : LayerNormLstmRow<Step> {
    using Row = LayerNormLstmRow<Step>;
    using Real = typename Step::Real;
    using Row::kGates;
    using Row::kSides;
    using Row::step;
    enum Parked : uint8_t { kCellState, kOutputGate };

    RONDO_INLINE void operator()(int64_t row, const auto& team) const {
        const Real no_shift[kSides] = {};
        Real means[kSides];
        Real variances[kSides];
        product_moments(row, team, no_shift, means, [](Real value) { return value; });
        product_moments(row, team, means, variances, [](Real value) { return value * value; });
        typename Row::Statistics statistics{{this->rstd(variances[0]), this->rstd(variances[1])}, 0, 0};

        Real cell[1];
        this->average(team, cell, 1, [&](int64_t unit, Real* sum) {
            *sum += update_cell(row, unit, means, statistics.gates_rstd);
        });
        statistics.cell_mean = cell[0];
        this->average(team, cell, 1, [&](int64_t unit, Real* sum) {
            const Real deviation = step.product(row, kCellState, unit) - statistics.cell_mean;
            *sum += deviation * deviation;
        });
        statistics.cell_rstd = this->rstd(cell[0]);

        team.for_each(padded(step.hidden_size), [&](int64_t unit) {
            const Real normalized =
                (step.product(row, kCellState, unit) - statistics.cell_mean) * statistics.cell_rstd;
            step.emit_h(row, unit,
                        step.product(row, kOutputGate, unit) * this->shown_cell(unit, normalized).value);
            if (unit == 0 && step.sweep.saved) this->statistics(row) = statistics;
        });
    }

private:
    RONDO_INLINE Real raw(int64_t row, int side, int gate, int64_t unit) const {
        if (side == Row::kInputSide) return Step::read(step.sweep.inputs, row, step.column(gate, unit));
        return step.control(row).across(step.product(row, gate, unit));
    }

    RONDO_INLINE void product_moments(int64_t row, const auto& team, const Real* shifts,
                                      Real (&moments)[kSides], auto power) const {
        this->average(team, moments, kGates, [&](int64_t unit, Real* sums) {
            RONDO_UNROLL
            for (int term = 0; term < kSides * kGates; ++term) {
                const int side = term / kGates;
                sums[side] += power(raw(row, side, term % kGates, unit) - shifts[side]);
            }
        });
    }

    RONDO_INLINE Real update_cell(int64_t row, int64_t unit, const Real* means, const Real* rstds) const {
        const StepControl control = step.control(row);
        const Real carried = step.carried_c(row, unit);
        const auto gates = this->gates(row, unit, control.across(carried), [&](int side, int gate) {
            const Real normalized = (raw(row, side, gate, unit) - means[side]) * rstds[side];
            step.save(row, this->normalized_column(side, gate, unit), normalized);
            return normalized;
        });
        step.save(row, step.saved_row.previous_c + unit, gates.previous_c);
        step.carry_c(row, unit, control.if_live(gates.c.value, carried));
        step.product(row, kOutputGate, unit) = gates.output.value;
        return step.product(row, kCellState, unit) = gates.c.value;
    }
};

template <class Step>
struct LayerNormLstmBackward : LayerNormLstmRow<Step> {
    using Row = LayerNormLstmRow<Step>;
    using Real = typename Step::Real;
    using Row::kGates;
    using Row::kSides;
    using Row::step;

    RONDO_INLINE void operator()(int64_t row, const auto& team) const {
        Real cell_means[2];
        this->average(team, cell_means, 1, [&](int64_t unit, Real* sums) {
            park_hidden_gradient(row, unit);
            const Output output = output_of(row, unit);
            NormGradient::add(sums, output.d_normalized_c, output.normalized_c);
        });
        Real gate_means[2 * kSides];
        this->average(team, gate_means, kGates,
                      [&](int64_t unit, Real* sums) { back_through_gates(row, unit, cell_means, sums); });
        team.for_each(padded(step.hidden_size),
                      [&](int64_t unit) { back_through_gate_norms(row, unit, gate_means); });
    }

private:
    /// d = rstd·(g - mean(g) - n·mean(g·n)), for the gradient g of the normalized values n.
    struct NormGradient {
        RONDO_INLINE static void add(Real* sums, Real gradient, Real normalized) {
            sums[0] += gradient;
            sums[1] += gradient * normalized;
        }
        RONDO_INLINE static Real of(const Real* means, Real gradient, Real normalized, Real rstd) {
            return rstd * (gradient - means[0] - normalized * means[1]);
        }
    };

    struct Output {
        typename Row::Gates gates;
        Real normalized_c, d_output_gate, d_shown, d_normalized_c;
    };

    RONDO_INLINE Real normalized(int64_t row, int side, int gate, int64_t unit) const {
        return step.saved(row, this->normalized_column(side, gate, unit));
    }

    /// A projection's product has already left it in the first plane.
    RONDO_INLINE void park_hidden_gradient(int64_t row, int64_t unit) const {
        if (step.projects) return;
        const auto d_h = step.hidden_gradient(row, unit);
        step.pass_back_h(row, unit, d_h, 0);
        step.product(row, 0, unit) = d_h.to_new;
    }

    RONDO_INLINE Output output_of(int64_t row, int64_t unit) const {
        const auto gates = this->gates(row, unit, step.saved(row, step.saved_row.previous_c + unit),
                                       [&](int side, int gate) { return normalized(row, side, gate, unit); });
        const Real normalized_c =
            (gates.c.value - this->statistics(row).cell_mean) * this->statistics(row).cell_rstd;
        const Sloped<Real> shown = this->shown_cell(unit, normalized_c);
        const Real d_h = step.product(row, 0, unit);
        const Real d_shown = d_h * gates.output.value * shown.slope;
        return {gates, normalized_c, d_h * shown.value, d_shown,
                d_shown * step.vector(kGammaCell, 0, 0, unit)};
    }

    /// Parks the totals' gradients, and adds them to the gate norms' sums.
    RONDO_INLINE void back_through_gates(int64_t row, int64_t unit, const Real* cell_means,
                                         Real* gate_sums) const {
        const StepControl control = step.control(row);
        const Output output = output_of(row, unit);
        const Real carried = step.carried_c(row, unit);
        const Real d_c = carried + NormGradient::of(cell_means, output.d_normalized_c, output.normalized_c,
                                                    this->statistics(row).cell_rstd);
        GateSums<Real, kGates> sums;
        const Real d_previous = output.gates.backward(this->functions(unit), output.d_output_gate, d_c, sums);
        step.carry_c(row, unit, control.if_live(control.across(d_previous), carried));
        step.set_peephole_gradients(row, unit, output.gates, sums);
        step.set_gradient(kGammaCell, row, unit, control.if_live(output.d_shown * output.normalized_c));
        step.set_gradient(kBetaCell, row, unit, control.if_live(output.d_shown));
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            step.product(row, gate, unit) = sums.input[gate];
            RONDO_UNROLL
            for (int side = 0; side < kSides; ++side) {
                NormGradient::add(gate_sums + 2 * side,
                                  sums.input[gate] * step.vector(Row::gamma_of(side), 0, gate, unit),
                                  normalized(row, side, gate, unit));
            }
        }
    }

    RONDO_INLINE void back_through_gate_norms(int64_t row, int64_t unit, const Real* gate_means) const {
        const StepControl control = step.control(row, unit, step.hidden_size);
        RONDO_UNROLL
        for (int gate = 0; gate < kGates; ++gate) {
            const int64_t at = step.column(gate, unit);
            if (unit >= step.hidden_size) {
                step.set_gate_gradients(row, at, control, 0, 0);
                continue;
            }
            const Real d_total = step.product(row, gate, unit);
            Real d_product[kSides];
            RONDO_UNROLL
            for (int side = 0; side < kSides; ++side) {
                const Real value = normalized(row, side, gate, unit);
                const Real d_value = d_total * step.vector(Row::gamma_of(side), 0, gate, unit);
                d_product[side] = NormGradient::of(gate_means + 2 * side, d_value, value,
                                                   this->statistics(row).gates_rstd[side]);
                step.set_gradient(Row::gamma_of(side), row, at, control.if_live(d_total * value));
            }
            step.set_gradient(kInputBias, row, at, control.if_live(d_total));
            step.set_gate_gradients(row, at, control, d_product[Row::kInputSide],
                                    d_product[Row::kRecurrentSide]);
        }
    }
};

}  // namespace rondo::recurrent::stepwise
