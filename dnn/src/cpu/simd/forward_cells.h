// What follows the products of a forward pass. Each class here has kGates, the sums per unit that it takes,
// kMostRows, the plain rows that it can take in lockstep, and
//
//   operand()                                       the rows that weight_hh multiplies
//   prefetch(row, unit)
//   finish<plain, rows>(row, unit, control, sums)   for one vector of units in each row
//
// A plain row has no control or zoneout.
// finish is left to its caller's `flatten`, which GCC does not carry through an always_inline function.
#pragma once

#include "cpu/simd/recurrence.h"

namespace rondo::cpu::RONDO_SIMD {

/// Takes a step, and writes its states, y and saved values.
template <class Cell, class Functions>
class CellStep {
public:
    static constexpr int kGates = Cell::kShape.gates;
    /// A plain RNN's chain is short, and a panel gives it several vectors anyway.
    static constexpr int kMostRows = kGates > 1 && std::is_same_v<Functions, Usual> ? 4 : 1;

    CellStep(const SweepJob& job, Range rows, int64_t step)
        : m_job(job),
          m_shape(*job.shape),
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

    template <bool plain, int rows>
    void finish(int64_t row, int64_t unit, StepControl control,
                const GateSums<Vectors<rows>, kGates>& sums) const {
        using Real = Vectors<rows>;
        const State<Real> carried{m_old_h.load<rows>(row, unit),
                                  kShape.has_cell_state ? m_c.load<rows>(row, unit) : Real(0)};
        const State<Real> previous{control.across(carried.h), control.across(carried.c)};
        Real saved[kShape.saved];
        State<Real> next = Cell::forward(functions_of<rows>(unit), sums, previous, saved);

        const int64_t valid = m_shape.panels.hidden - unit;
        if constexpr (!plain) next.h = m_options.zoneout(row, unit, valid).blend(previous.h, next.h);
        m_new_h.store<rows>(control.if_live(next.h, carried.h), row, unit);
        if constexpr (kShape.has_cell_state) m_c.store<rows>(control.if_live(next.c, carried.c), row, unit);
        if (m_y) m_y.store<rows>(control.if_live(next.h), row, unit, valid);
        if (m_saved) save<rows>(row, unit, saved, previous);
    }

private:
    static constexpr CellShape kShape = Cell::kShape;

    int64_t plane() const { return padded(m_shape.panels.hidden); }

    template <int rows>
    RONDO_SIMD_INLINE auto functions_of(int64_t unit) const {
        std::conditional_t<rows == 1, Functions, UsualFor<rows>> functions(m_job.sweep->options);
        if constexpr (kShape.has_cell_state && std::is_same_v<Functions, Custom>) {
            const float* const all = m_job.weights.peepholes;
            functions.has_peepholes = all != nullptr;
            for (int which = 0; all != nullptr && which < kPeepholes; ++which)
                functions.peepholes[which] = load(all + kPeepholes * unit + which * kLanes);
        }
        return functions;
    }

    template <int rows>
    RONDO_SIMD_INLINE void save(int64_t row, int64_t unit, const Vectors<rows>* saved,
                                const State<Vectors<rows>>& previous) const {
        const int64_t width = plane();
        const auto write = [&](const Vectors<rows>& values, int64_t column) {
            m_saved.store<rows>(values, row, column + unit, width - unit);
        };
        unrolled<kShape.saved>([&](int index) { write(saved[index], index * width); });
        write(previous.h, m_shape.saved_row.previous_h);
        if constexpr (kShape.has_cell_state) write(previous.c, m_shape.saved_row.previous_c);
    }

    const SweepJob& m_job;
    const SweepShape& m_shape;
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
    static constexpr int kGates = 1, kMostRows = 1;

    GateAhead(const SweepJob& job, Range rows, int64_t step, int gate)
        : m_shape(*job.shape),
          m_functions(job.sweep->options),
          m_resets(gate == cells::ResetBeforeGru::kReset),
          m_held(job, rows),
          m_saved(job.sweep->saved, step, rows.begin),
          m_h(operand_of(job, rows, step), m_shape.operand_pitch) {}

    StepRows<float> operand() const { return m_h; }
    static void prefetch(int64_t /*row*/, int64_t /*unit*/) {}

    template <bool plain, int rows>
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
    static constexpr int kGates = 1, kMostRows = 1;

    CandidateStep(const SweepJob& job, Range rows, int64_t step)
        : m_held(job, rows), m_cell(job, rows, step) {}

    StepRows<float> operand() const { return m_held.inner; }
    RONDO_SIMD_INLINE void prefetch(int64_t row, int64_t unit) const { m_cell.prefetch(row, unit); }

    template <bool plain, int rows>
    void finish(int64_t row, int64_t unit, StepControl control, const GateSums<Floats, 1>& sums) const {
        m_cell.template finish<plain, rows>(
            row, unit, control,
            {{load(m_held.reset[row] + unit), load(m_held.update[row] + unit), sums.input[0]},
             {0, 0, sums.recurrent[0]}});
    }

private:
    Held m_held;
    CellStep<cells::ResetBeforeGru, Functions> m_cell;
};

}  // namespace rondo::cpu::RONDO_SIMD
