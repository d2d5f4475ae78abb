#pragma once

#include "common/stepwise/layer_norm_lstm.h"

namespace rondo::recurrent::stepwise {

template <class Row, class Functions>
class LayerNormLstmForward : public LayerNormLstmRow<Row, Functions> {
    using Base = LayerNormLstmRow<Row, Functions>;
    using Scalar = Row::Scalar;
    using Real = Row::Real;
    using Base::kGates;
    using Base::row;
    enum Parked : uint8_t { kCellState = kGates, kOutputGate };
    static_assert(kOutputGate + 1 == kGates + StepPlan::kParkedPlanes);

public:
    struct Prepared {
        Base::Terms terms;
        Row::Beside old_h;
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

}  // namespace rondo::recurrent::stepwise
