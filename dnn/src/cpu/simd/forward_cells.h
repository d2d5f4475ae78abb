// What follows the products of a forward pass. Each class here has kGates, the sums per unit that it takes,
// and
//
//   operand()                                   the rows that weight_hh multiplies
//   prefetch(row, unit)
//   finish<plain>(row, unit, control, sums)     for one vector of units; a plain row has no control or
//   zoneout
//
// finish is left to its caller's `flatten`, which GCC does not carry through an always_inline function.
#pragma once

#include "cpu/simd/recurrence.h"

namespace rondo::cpu::RONDO_SIMD {

/// Takes a step, and writes its states, y and saved values.
template <class Cell, class Functions>
class CellStep {
public:
    static constexpr int kGates = Cell::kShape.gates;

    CellStep(const SweepJob& job, Range rows, int64_t step)
        : m_job(job),
          m_shape(*job.shape),
          m_functions(job.sweep->options),
          m_options(*job.sweep, step, rows.begin),
          m_y(job.sweep->outputs, step, rows.begin),
          m_saved(job.sweep->saved, step, rows.begin),
          m_old_h(operand_of(job, rows, step), m_shape.operand_pitch),
          m_new_h(operand_of(job, rows, step + 1), m_shape.operand_pitch),
          m_c(job.scratch.c, m_shape.state_pitch, rows.begin) {}

    StepRows<float> operand() const { return m_old_h; }

    RONDO_SIMD_INLINE void prefetch(int64_t row, int64_t unit) const {
        if (m_y) fetch(m_y[row] + unit);
        for (int64_t at = unit; m_saved && at < m_shape.saved_row.width; at += plane())
            fetch_to_level_2(m_saved[row] + at);
    }

    template <bool plain>
    void finish(int64_t row, int64_t unit, StepControl control, const GateSums<Floats, kGates>& sums) const {
        const State<Floats> carried{load(m_old_h[row] + unit),
                                    kShape.has_cell_state ? load(m_c[row] + unit) : Floats(0)};
        const State<Floats> previous{control.across(carried.h), control.across(carried.c)};
        Floats saved[kShape.saved];
        State<Floats> next = Cell::forward(functions_of(unit), sums, previous, saved);

        const int64_t valid = m_shape.panels.hidden - unit;
        if constexpr (!plain) next.h = m_options.zoneout(row, unit, valid).blend(previous.h, next.h);
        store(control.if_live(next.h, carried.h), m_new_h[row] + unit);
        if constexpr (kShape.has_cell_state) store(control.if_live(next.c, carried.c), m_c[row] + unit);
        if (m_y) store(control.if_live(next.h), m_y[row] + unit, valid);
        if (m_saved) save(m_saved[row] + unit, unit, saved, previous);
    }

private:
    static constexpr CellShape kShape = Cell::kShape;

    int64_t plane() const { return padded(m_shape.panels.hidden); }

    RONDO_SIMD_INLINE Functions functions_of(int64_t unit) const {
        Functions functions = m_functions;
        if constexpr (kShape.has_cell_state && std::is_same_v<Functions, Custom>) {
            const float* const all = m_job.weights.peepholes;
            functions.has_peepholes = all != nullptr;
            for (int which = 0; all != nullptr && which < kPeepholes; ++which)
                functions.peepholes[which] = load(all + kPeepholes * unit + which * kLanes);
        }
        return functions;
    }

    RONDO_SIMD_INLINE void save(float* to, int64_t unit, const Floats* saved, State<Floats> previous) const {
        const int64_t width = plane();
        unrolled<kShape.saved>([&](int index) { store(saved[index], to + index * width, width - unit); });
        store(previous.h, to + m_shape.saved_row.previous_h, width - unit);
        if constexpr (kShape.has_cell_state)
            store(previous.c, to + m_shape.saved_row.previous_c, width - unit);
    }

    const SweepJob& m_job;
    const SweepShape& m_shape;
    Functions m_functions;
    StepOptions m_options;
    StepRows<float> m_y, m_saved, m_old_h, m_new_h, m_c;
};

/// What a reset-before GRU holds between the two phases of a step.
struct Held {
    Held(const SweepJob& job, Range rows)
        : reset(plane(job, rows, 0)), update(plane(job, rows, 1)), inner(plane(job, rows, 2)) {}

    static StepRows<float> plane(const SweepJob& job, Range rows, int64_t index) {
        return {job.scratch.held, job.shape->state_pitch, kHeldPlanes * rows.begin + index * rows.size()};
    }

    StepRows<float> reset, update, inner;
};

/// The first phase of a reset-before GRU: the pass for r, or the one for z.
template <class Functions>
class GateAhead {
public:
    static constexpr int kGates = 1;

    GateAhead(const SweepJob& job, Range rows, int64_t step, int gate)
        : m_shape(*job.shape),
          m_functions(job.sweep->options),
          m_resets(gate == cells::ResetBeforeGru::kReset),
          m_held(job, rows),
          m_saved(job.sweep->saved, step, rows.begin),
          m_h(operand_of(job, rows, step), m_shape.operand_pitch) {}

    StepRows<float> operand() const { return m_h; }
    static void prefetch(int64_t /*row*/, int64_t /*unit*/) {}

    template <bool plain>
    void finish(int64_t row, int64_t unit, StepControl control, const GateSums<Floats, 1>& sums) const {
        store(sums.total(0), (m_resets ? m_held.reset : m_held.update)[row] + unit);
        if (!m_resets) return;
        const Floats inner = control.across(m_functions.gate(sums.total(0)).value * load(m_h[row] + unit));
        store(inner, m_held.inner[row] + unit);
        if (m_saved)
            store(inner, m_saved[row] + m_shape.saved_row.inner + unit, padded(m_shape.panels.hidden) - unit);
    }

private:
    const SweepShape& m_shape;
    Functions m_functions;
    bool m_resets;
    Held m_held;
    StepRows<float> m_saved, m_h;
};

/// The second phase, whose product takes r·h.
template <class Functions>
class CandidateStep {
public:
    static constexpr int kGates = 1;

    CandidateStep(const SweepJob& job, Range rows, int64_t step)
        : m_held(job, rows), m_cell(job, rows, step) {}

    StepRows<float> operand() const { return m_held.inner; }
    RONDO_SIMD_INLINE void prefetch(int64_t row, int64_t unit) const { m_cell.prefetch(row, unit); }

    template <bool plain>
    void finish(int64_t row, int64_t unit, StepControl control, const GateSums<Floats, 1>& sums) const {
        m_cell.template finish<plain>(
            row, unit, control,
            {{load(m_held.reset[row] + unit), load(m_held.update[row] + unit), sums.input[0]},
             {0, 0, sums.recurrent[0]}});
    }

private:
    Held m_held;
    CellStep<cells::ResetBeforeGru, Functions> m_cell;
};

}  // namespace rondo::cpu::RONDO_SIMD
