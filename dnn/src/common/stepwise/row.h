// One batch row at one step, as the pointwise kernels see it.
//
// What lives only as long as the sweep is reached through a Scratch, so that each sweep can keep it where
// it likes:
//   product(plane, unit), operand(plane, unit)     references to the first unit, in the real and storage
//   types h(unit, wanted), c(unit, wanted)               the states or their gradients; zero unless wanted
//   set_h(unit, value), set_c(unit, value), add_to_h(unit, value)
//   prepare(unit, compute)                         may keep compute(unit)
//   prepared(unit, compute)                        what was kept, or else compute(unit)
#pragma once

#include "common/cells/step_control.h"
#include "common/stack/sweep.h"
#include "common/stepwise/step_plan.h"
#include "common/stepwise/units.h"

namespace rondo::recurrent::stepwise {

template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// A row of a view whose columns are neighbours. An absent one reads as zeros and drops what is written.
template <class T, int units = 1>
class Line {
    using Real = Several<RealFor<T>, units>;
    using Stored = Several<T, units>;

public:
    RONDO_INLINE Line(const View& view, int step, int row, bool wanted = true)
        : m_first(reinterpret_cast<T*>(view.data) + view.offset(step, row, 0)), m_present(view && wanted) {
#ifdef __CUDA_ARCH__
        // Else the compiler adds each column to the row's offset, in four instructions, and not to the
        // pointer.
        asm volatile("" : "+l"(m_first));
        __builtin_assume(__isGlobal(m_first));
#endif
    }

    RONDO_INLINE explicit operator bool() const { return m_present; }
    RONDO_INLINE T& operator[](int column) const { return m_first[column]; }

    /// For a line that is present.
    RONDO_INLINE Real get(int column) const { return convert_each<RealFor<T>>(at(column)); }
    RONDO_INLINE void set(int column, Real value) const { at(column) = convert_each<T>(value); }

    /// Only the load is conditional, so that a GPU needs no branch and has many loads in flight.
    RONDO_INLINE Real read(int column, bool wanted = true) const {
        Stored stored{};
        if (m_present && wanted) stored = at(column);
        return convert_each<RealFor<T>>(stored);
    }
    RONDO_INLINE void write(int column, Real value) const {
        if (m_present) set(column, value);
    }

private:
    RONDO_INLINE Stored& at(int column) const { return several_from<units>(m_first[column]); }

    T* m_first;
    bool m_present;
};

/// The kernels run over padded widths, and a unit in the padding acts like a row past its length: it gives
/// zeros. A `unit` stands for kUnits of them from there on.
template <class Platform, class T, class Scratch>
struct Row {
    static constexpr int kUnits = Scratch::kUnits;
    using Scalar = RealFor<T>;
    using Real = Several<Scalar, kUnits>;
    using ScalarMath = Platform::template Math<T>;
    using Math = std::conditional_t<kUnits == 1, ScalarMath, MathOnUnits<ScalarMath>>;
    using Usual = UsualFunctions<Math, Real>;
    using Custom = CustomFunctions<Math, Real>;

    const Sweep& sweep;
    const StepPlan& plan;
    Scratch scratch;
    int index;
    Line<T, kUnits> inputs, outputs, saved, zoneout_mask;
    StepControl control;
    bool has_zoneout;

    RONDO_INLINE Row(const Sweep& its_sweep, const StepPlan& its_plan, const Scratch& its_scratch, int step,
                     int row)
        : sweep(its_sweep),
          plan(its_plan),
          scratch(its_scratch),
          index(row),
          inputs(sweep.inputs, step, row),
          outputs(sweep.outputs, step, row),
          saved(sweep.saved, step, row),
          zoneout_mask(sweep.zoneout_mask, step, row),
          has_zoneout(sweep.has_zoneout()) {
        if (const Line<int32_t> controls(sweep.controls, step, row); controls) control.bits = controls[0];
    }

    RONDO_INLINE int column(int plane, int unit) const { return plane * plan.plane + unit; }
    RONDO_INLINE Real& product(int plane, int unit) const {
        return several_from<kUnits>(scratch.product(plane, unit));
    }
    RONDO_INLINE void set_operand(int plane, int unit, Real value) const {
        several_from<kUnits>(scratch.operand(plane, unit)) = convert_each<T>(value);
    }

    /// Only a bias may differ from row to row. A norm always has its vectors.
    RONDO_INLINE Real vector(WeightKind kind, int plane, int unit) const {
        const bool is_bias = kind == kInputBias || kind == kRecurrentBias;
        const Line<T, kUnits> line(sweep.weights[kind], 0, is_bias ? index : 0);
        return is_bias || kind == kPeepholeWeight ? line.read(column(plane, unit))
                                                  : line.get(column(plane, unit));
    }

    RONDO_INLINE StepControl cell_control(int unit) const {
        return unit < plan.hidden_size ? control : StepControl::padding();
    }
    RONDO_INLINE StepControl state_control(int unit) const {
        return unit < plan.state_size ? control : StepControl::padding();
    }

    template <class Functions>
    RONDO_INLINE Functions functions(int unit) const {
        Functions result(sweep.options);
        if constexpr (std::is_same_v<Functions, Custom>) {
            result.has_peepholes = static_cast<bool>(sweep.weights[kPeepholeWeight]);
            RONDO_UNROLL
            for (int which = 0; which < kPeepholes; ++which)
                result.peepholes[which] = vector(kPeepholeWeight, which, unit);
        }
        return result;
    }

    RONDO_INLINE Real carried_c(int unit) const { return scratch.c(unit, unit < plan.hidden_size); }
    RONDO_INLINE void carry_c(int unit, Real value) const {
        if (unit < plan.hidden_size) scratch.set_c(unit, value);
    }
    RONDO_INLINE void carry_h(int unit, Real value) const {
        if (unit < plan.state_size) scratch.set_h(unit, value);
    }

    /// What meets one unit of h from outside the cell. Before a projection nothing does.
    struct Beside {
        /// Forward: the old h. Backward: dy.
        Real value;
        Real zoneout_update;
    };

    RONDO_INLINE Beside beside_h(int unit, bool wanted = true) const {
        wanted = wanted && unit < plan.state_size;
        const Real mask = zoneout_mask.read(unit, wanted);
        return {plan.backward ? inputs.read(unit, wanted) : scratch.h(unit, wanted),
                zoneout_mask ? mask : Real(static_cast<Scalar>(sweep.zoneout_update))};
    }
    RONDO_INLINE Zoneout<Real> zoneout(const Beside& beside) const {
        return {has_zoneout, beside.zoneout_update};
    }

    /// Forward: from the cell's h, after any projection, to y and the next step.
    RONDO_INLINE void finish_h(int unit, const Beside& old, Real new_h) const {
        const StepControl step = state_control(unit);
        const Real h = zoneout(old).blend(step.across(old.value), new_h);
        set_operand(StepPlan::kStateOperand, unit, step.if_live(h, old.value));
        carry_h(unit, step.if_live(h, old.value));
        saved.write(plan.saved_previous_h + unit, step.across(old.value));
        if (unit < plan.state_size) outputs.write(unit, step.if_live(h));
    }

    RONDO_INLINE void set_inner(int unit, Real value) const {
        set_operand(StepPlan::kInnerOperand, unit, value);
        saved.write(plan.saved_inner + unit, value);
    }

    /// Forward: hands the cell's h to the projection, or finishes it.
    RONDO_INLINE void emit_h(int unit, const Beside& old, Real new_h) const {
        plan.projects ? set_inner(unit, cell_control(unit).if_live(new_h)) : finish_h(unit, old, new_h);
    }

    /// Backward: the gradient of the h that the step carried on, split by zoneout.
    struct HiddenGradient {
        Real carried, to_new, to_old;
    };

    RONDO_INLINE HiddenGradient hidden_gradient(int unit, const Beside& dy) const {
        const Real carried = scratch.h(unit, unit < plan.state_size);
        const Real total = state_control(unit).if_live(carried + dy.value);
        return {carried, zoneout(dy).to_new(total), zoneout(dy).to_old(total)};
    }

    /// Backward: the same for the cell's own h, which a projection's product leaves in the first plane.
    RONDO_INLINE HiddenGradient cell_gradient(int unit, const Beside& dy) const {
        return plan.projects ? HiddenGradient{0, product(0, unit), 0} : hidden_gradient(unit, dy);
    }

    /// Backward: passes on what reaches the old h by zoneout and, as `direct`, through the cell.
    RONDO_INLINE void pass_back_h(int unit, const HiddenGradient& gradient, Real direct) const {
        const StepControl step = state_control(unit);
        carry_h(unit, step.if_live(step.across(gradient.to_old + direct), gradient.carried));
    }

    RONDO_INLINE void set_gradient(WeightKind kind, int plane, int unit, StepControl step, Real value) const {
        outputs.set(plan.gradient_column[kind] + column(plane, unit), step.if_live(value));
    }

    template <bool adds_sums>
    RONDO_INLINE void set_gate_gradients(int gate, int unit, Real input, Real recurrent) const {
        const StepControl step = cell_control(unit);
        set_operand(gate, unit, step.across(recurrent));
        set_gradient(kInputWeight, gate, unit, step, input);
        if constexpr (!adds_sums) set_gradient(kRecurrentWeight, gate, unit, step, recurrent);
    }

    template <class Functions>
    RONDO_INLINE void set_peephole_gradients(int unit, const auto& gates,
                                             const GateSums<Real, 4>& sums) const {
        if constexpr (std::is_same_v<Functions, Custom>) {
            if (!sweep.weights[kPeepholeWeight]) return;
            RONDO_UNROLL
            for (int which = 0; which < kPeepholes; ++which)
                set_gradient(kPeepholeWeight, which, unit, cell_control(unit),
                             gates.peephole_gradient(which, sums));
        }
    }
};

}  // namespace rondo::recurrent::stepwise
