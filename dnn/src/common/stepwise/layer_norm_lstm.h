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
    using Scalar = Row::Scalar;
    using Real = Row::Real;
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

}  // namespace rondo::recurrent::stepwise
