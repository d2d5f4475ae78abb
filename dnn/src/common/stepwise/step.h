// One step whose scratch is in ordinary memory, with each kernel as a platform's loop.
#pragma once

#include "common/device/product_groups.h"
#include "common/stepwise/row.h"

namespace rondo::recurrent::stepwise {

/// A row of a state, which is in the real or the storage type.
template <class T, int units>
class StateLine {
    using Real = Several<RealFor<T>, units>;
    static constexpr bool kMayBeNarrow = sizeof(T) == 2;

public:
    RONDO_INLINE StateLine(const View& view, int row)
        : m_real(view, 0, row, !is_narrow(view)), m_narrow(view, 0, row, is_narrow(view)) {}

    RONDO_INLINE Real read(int unit, bool wanted) const {
        const Real narrow = m_narrow.read(unit, wanted);
        const Real real = m_real.read(unit, wanted);
        return m_narrow ? narrow : real;
    }
    RONDO_INLINE void write(int unit, Real value) const {
        m_real.write(unit, value);
        m_narrow.write(unit, value);
    }

private:
    RONDO_INLINE static bool is_narrow(const View& view) {
        return kMayBeNarrow && view.dtype != DTypeEnum::Float32;
    }

    Line<RealFor<T>, units> m_real;
    Line<T, units> m_narrow;
};

/// All loads are in flight together.
template <class Real, int units>
RONDO_INLINE Several<Real, units> sum_of(const Shares& shares, int row, int unit, bool wanted) {
    Several<Real, units> total{0};
    if (shares.count == 0) return total;
    const Line<Real, units> line(shares.sums, 0, row, wanted);
    RONDO_UNROLL
    for (int share = 0; share < Shares::kMost; ++share)
        total += line.read(share * static_cast<int>(shares.sums.step_stride) + unit, share < shares.count);
    return total;
}

template <class Platform, class T>
struct Step {
    /// Moved to this step, with its states pointing at those before and after it.
    Sweep sweep;
    StepPlan plan;
    View products, operands;
    /// Backward: what the step before left to be added to the gradient of h.
    Shares h_shares;

    /// Keeps nothing prepared: that would cost more memory traffic than it saves.
    template <int units, bool backward>
    struct Scratch {
        static constexpr int kUnits = units;
        using Real = Several<RealFor<T>, units>;
        const Step& step;
        int row;

        RONDO_INLINE RealFor<T>& product(int plane, int unit) const {
            return Line<RealFor<T>>(step.products, 0, row)[plane * step.plan.plane + unit];
        }
        RONDO_INLINE T& operand(int plane, int unit) const {
            return Line<T>(step.operands, 0, row)[plane * step.plan.plane + unit];
        }
        RONDO_INLINE StateLine<T, units> line(const View& state) const { return {state, row}; }
        RONDO_INLINE Real h(int unit, bool wanted) const {
            Real total = line(step.sweep.h_in).read(unit, wanted);
            if constexpr (backward) total += sum_of<RealFor<T>, units>(step.h_shares, row, unit, wanted);
            return total;
        }
        RONDO_INLINE Real c(int unit, bool wanted) const { return line(step.sweep.c_in).read(unit, wanted); }
        RONDO_INLINE void set_h(int unit, Real value) const { line(step.sweep.h_out).write(unit, value); }
        RONDO_INLINE void set_c(int unit, Real value) const { line(step.sweep.c_out).write(unit, value); }
        RONDO_INLINE void add_to_h(int unit, Real value) const {
            set_h(unit, line(step.sweep.h_out).read(unit, true) + value);
        }
        RONDO_INLINE static void prepare(int /*unit*/, auto /*compute*/) {}
        RONDO_INLINE static auto prepared(int unit, auto compute) { return compute(unit); }
    };
    template <int units, bool backward>
    using Row = stepwise::Row<Platform, T, Scratch<units, backward>>;

    template <class Kernel>
    RONDO_INLINE Kernel::RowType row_for(int64_t index) const {
        return {sweep, plan, {*this, static_cast<int>(index)}, 0, static_cast<int>(index)};
    }
};

template <class Step, class Kernel>
struct UnitLoop {
    Step step;

    RONDO_INLINE void operator()(int64_t row, int64_t column) const {
        Kernel(step.template row_for<Kernel>(row), static_cast<int>(column) * Kernel::RowType::kUnits)
            .finish();
    }
};

template <class Step, class Kernel>
struct RowLoop {
    Step step;

    RONDO_INLINE void operator()(int64_t index, const auto& team) const {
        const auto row = step.template row_for<Kernel>(index);
        Kernel kernel(row, team);
        kernel.finish(team);
        kernel.record(team);
    }
};

}  // namespace rondo::recurrent::stepwise
