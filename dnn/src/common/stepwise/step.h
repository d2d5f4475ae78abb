#pragma once

#include "common/cells/step_control.h"
#include "common/recurrent/rows.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent::stepwise {

/// All that the kernels of one step read and write, for buffers of type T. The kernels run over padded
/// widths, and a unit in the padding acts like a row past its length: it gives zeros.
template <class Platform, class T>
struct Step {
    using Storage = T;
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    using Math = typename Platform::template Math<T>;
    using Usual = UsualFunctions<Math, Real>;
    using Custom = CustomFunctions<Math, Real>;

    /// Moved to this step, with its states pointing at those before and after it.
    Sweep sweep;
    SavedRow saved_row;
    GradientRow gradient_row;
    int64_t hidden_size, state_size;
    bool projects;
    /// The result of the latest product, in Real.
    View products;
    /// The operand of the product with weight_hh: h, or the gradients of the recurrent sums.
    View operand;
    /// The operand of forward's second product.
    View inner;

    RONDO_INLINE int64_t column(int plane, int64_t unit) const { return plane * padded(hidden_size) + unit; }
    RONDO_INLINE Real& product(int64_t row, int plane, int64_t unit) const {
        return products.at<Real>(0, row, column(plane, unit));
    }

    RONDO_INLINE static Real read(const View& view, int64_t row, int64_t at) {
        return view ? convert<Real>(view.at<T>(0, row, at)) : 0;
    }
    RONDO_INLINE static void write(const View& view, int64_t row, int64_t at, Real value) {
        if (view) view.at<T>(0, row, at) = convert<T>(value);
    }
    RONDO_INLINE Real vector(WeightKind kind, int64_t row, int plane, int64_t unit) const {
        return read(sweep.weights[kind], row, column(plane, unit));
    }
    RONDO_INLINE Real saved(int64_t row, int64_t at) const { return read(sweep.saved, row, at); }
    RONDO_INLINE void save(int64_t row, int64_t at, Real value) const { write(sweep.saved, row, at, value); }

    RONDO_INLINE StepControl control(int64_t row) const {
        return sweep.controls ? StepControl{sweep.controls.at<int32_t>(0, row, 0)} : StepControl{};
    }
    RONDO_INLINE StepControl control(int64_t row, int64_t unit, int64_t width) const {
        return unit < width ? control(row) : StepControl::padding();
    }

    RONDO_INLINE Zoneout<Real> zoneout(int64_t row, int64_t unit) const {
        return {sweep.has_zoneout(), sweep.zoneout_mask ? read(sweep.zoneout_mask, row, unit)
                                                        : static_cast<Real>(sweep.zoneout_update)};
    }

    template <class Functions>
    RONDO_INLINE Functions functions(int64_t unit) const {
        Functions result(sweep.options);
        if constexpr (std::is_same_v<Functions, Custom>) {
            result.has_peepholes = static_cast<bool>(sweep.weights[kPeepholeWeight]);
            RONDO_UNROLL
            for (int which = 0; which < kPeepholes; ++which)
                result.peepholes[which] = vector(kPeepholeWeight, 0, which, unit);
        }
        return result;
    }

    RONDO_INLINE Real carried_h(int64_t row, int64_t unit) const {
        return unit < state_size ? load<Platform, Real>(sweep.h_in, row, unit) : 0;
    }
    RONDO_INLINE Real carried_c(int64_t row, int64_t unit) const {
        return unit < hidden_size ? load<Platform, Real>(sweep.c_in, row, unit) : 0;
    }
    RONDO_INLINE void carry_h(int64_t row, int64_t unit, Real value) const {
        if (unit < state_size) store<Platform>(sweep.h_out, row, unit, value);
    }
    RONDO_INLINE void carry_c(int64_t row, int64_t unit, Real value) const {
        if (unit < hidden_size) store<Platform>(sweep.c_out, row, unit, value);
    }

    /// Forward: from the cell's h, after any projection, to y and the next step.
    RONDO_INLINE void finish_h(int64_t row, int64_t unit, Real new_h) const {
        const StepControl step = control(row, unit, state_size);
        const Real carried = carried_h(row, unit);
        const Real h = zoneout(row, unit).blend(step.across(carried), new_h);
        save(row, saved_row.previous_h + unit, step.across(carried));
        if (unit < state_size) write(sweep.outputs, row, unit, step.if_live(h));
        write(operand, row, unit, step.if_live(h, carried));
        carry_h(row, unit, step.if_live(h, carried));
    }

    RONDO_INLINE void set_inner(int64_t row, int64_t unit, Real value) const {
        write(inner, row, unit, value);
        save(row, saved_row.inner + unit, value);
    }

    /// Forward: hands the cell's h to the projection, or finishes it.
    RONDO_INLINE void emit_h(int64_t row, int64_t unit, Real new_h) const {
        projects ? set_inner(row, unit, control(row, unit, hidden_size).if_live(new_h))
                 : finish_h(row, unit, new_h);
    }

    /// Backward: the gradient of the h that the step carried on, split by zoneout.
    struct HiddenGradient {
        Real carried, to_new, to_old;
    };

    RONDO_INLINE HiddenGradient hidden_gradient(int64_t row, int64_t unit) const {
        const Real carried = carried_h(row, unit);
        const Real total = control(row, unit, state_size).if_live(carried + read(sweep.inputs, row, unit));
        const Zoneout<Real> split = zoneout(row, unit);
        return {carried, split.to_new(total), split.to_old(total)};
    }

    /// Backward: passes on what reaches the old h by zoneout and, as `direct`, through the cell.
    RONDO_INLINE void pass_back_h(int64_t row, int64_t unit, const HiddenGradient& gradient,
                                  Real direct) const {
        const StepControl step = control(row, unit, state_size);
        carry_h(row, unit, step.if_live(step.across(gradient.to_old + direct), gradient.carried));
    }

    RONDO_INLINE void set_gradient(WeightKind kind, int64_t row, int64_t at, Real value) const {
        write(sweep.outputs, row, gradient_row.column[kind] + at, value);
    }

    RONDO_INLINE void set_gate_gradients(int64_t row, int64_t at, StepControl step, Real input,
                                         Real recurrent) const {
        set_gradient(kInputWeight, row, at, step.if_live(input));
        if (gradient_row.column[kRecurrentWeight] != 0)
            set_gradient(kRecurrentWeight, row, at, step.if_live(recurrent));
        write(operand, row, at, step.across(recurrent));
    }

    RONDO_INLINE void set_peephole_gradients(int64_t row, int64_t unit, const auto& gates,
                                             const GateSums<Real, 4>& sums) const {
        if (!sweep.weights[kPeepholeWeight]) return;
        RONDO_UNROLL
        for (int which = 0; which < kPeepholes; ++which) {
            set_gradient(kPeepholeWeight, row, column(which, unit),
                         control(row, unit, hidden_size).if_live(gates.peephole_gradient(which, sums)));
        }
    }
};

}  // namespace rondo::recurrent::stepwise
