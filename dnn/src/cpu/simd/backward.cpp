#include "cpu/simd/recurrence.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

/// The epilogue of the product that brings the gradient of h to one backward step.
template <class Cell>
class BackwardStep {
public:
    BackwardStep(const SweepJob& job, Range rows, int64_t step)
        : m_shape(*job.shape),
          m_plane(padded(m_shape.panels.hidden)),
          m_last(step == job.sweep->steps - 1),
          m_functions(job.sweep->options),
          m_options(*job.sweep, step, rows.begin),
          m_dy(job.sweep->inputs, step, rows.begin),
          m_saved(job.sweep->saved, step, rows.begin),
          m_gradients(job.sweep->outputs, step, rows.begin),
          m_h(job.scratch.h, m_shape.state_pitch, rows.begin),
          m_c(job.scratch.c, m_shape.state_pitch, rows.begin),
          m_operand(m_last ? StepRows<float>(job.scratch.last_operand, kShape.gates * m_plane, rows.begin)
                           : StepRows<float>(operand_of(job, rows, step), m_shape.operand_pitch)) {}

    static const std::byte* first_read(int64_t /*panel*/, const std::byte* recurrent) { return recurrent; }
    static void begin(int64_t /*panel*/, Range /*rows*/, const std::byte* /*upcoming*/) {}

    /// The reserve comes from main memory, in more streams than the hardware follows.
    RONDO_SIMD_INLINE void prefetch(int64_t panel, Range rows) const {
        const Range units = units_of(panel);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            for (int64_t unit = units.begin; unit < units.end; unit += kLineBytes / sizeof(float)) {
                const auto fetch_line = [&](const float* line) { fetch_to_level_2(line + unit); };
                unrolled<kShape.saved>([&](int plane) { fetch_line(m_saved[row] + plane * m_plane); });
                fetch_line(m_saved[row] + previous_state());
                if (m_dy) fetch_line(m_dy[row]);
                for (int64_t at = 0; at < m_shape.gradient_row.width; at += m_plane)
                    fetch_line(m_gradients[row] + at);
            }
        }
    }

    /// Null sums are zeros.
    [[gnu::flatten, gnu::noinline]] void finish(int64_t panel, Range rows, const float* sums) const {
        const Range units = units_of(panel);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            for (int64_t unit = units.begin; unit < units.end; unit += kLanes) {
                const Floats product =
                    sums != nullptr ? load(sums + (row - rows.begin) * kWidestPanel + unit - units.begin)
                                    : Floats(0);
                m_options.is_plain(row) ? finish_units<true>(row, unit, product)
                                        : finish_units<false>(row, unit, product);
            }
        }
    }

private:
    static constexpr CellShape kShape = Cell::kShape;

    Range units_of(int64_t panel) const {
        return {panel * kWidestPanel, lesser((panel + 1) * kWidestPanel, m_shape.panels.hidden)};
    }
    int64_t previous_state() const {
        return kShape.has_cell_state ? m_shape.saved_row.previous_c : m_shape.saved_row.previous_h;
    }

    template <bool plain>
    RONDO_SIMD_INLINE void finish_units(int64_t row, int64_t unit, Floats product) const {
        const StepControl control = plain ? StepControl{} : m_options.control(row);
        const int64_t valid = m_shape.panels.hidden - unit;
        Floats saved[kShape.saved];
        unrolled<kShape.saved>(
            [&](int plane) { saved[plane] = load(m_saved[row] + plane * m_plane + unit, valid); });
        const Floats state = load(m_saved[row] + previous_state() + unit, valid);
        const State<Floats> previous = kShape.has_cell_state ? State<Floats>{0, state} : State<Floats>{state};

        const State<Floats> carried{load(m_h[row] + unit) + product,
                                    kShape.has_cell_state ? load(m_c[row] + unit) : Floats(0)};
        const Floats d_h = m_dy ? carried.h + load(m_dy[row] + unit, valid) : carried.h;
        const Zoneout<Floats> zoneout =
            plain ? Zoneout<Floats>{false, 1} : m_options.zoneout(row, unit, valid);
        GateSums<Floats, kShape.gates> sums;
        const State<Floats> direct =
            Cell::backward(m_functions, saved, previous, {zoneout.to_new(d_h), carried.c}, sums);

        store(control.if_live(control.across(zoneout.to_old(d_h) + direct.h), carried.h), m_h[row] + unit);
        if constexpr (kShape.has_cell_state)
            store(control.if_live(control.across(direct.c), carried.c), m_c[row] + unit);
        unrolled<kShape.gates>([&](int gate) { write_gate(row, unit, gate, control, sums); });
    }

    RONDO_SIMD_INLINE void write_gate(int64_t row, int64_t unit, int gate, StepControl control,
                                      const GateSums<Floats, kShape.gates>& sums) const {
        const int64_t column = gate * m_plane + unit;
        float* const gradients = m_gradients[row] + column;
        store_padded(control.if_live(sums.input[gate]), gradients, unit);
        if constexpr (!kShape.adds_sums) {
            store_padded(control.if_live(sums.recurrent[gate]),
                         gradients + m_shape.gradient_row.column[recurrent::kRecurrentWeight], unit);
        }
        const Floats operand = control.across(sums.recurrent[gate]);
        m_last ? store_padded(operand, m_operand[row] + column, unit)
               : store(operand, m_operand[row] + unit * kShape.gates + gate * kLanes);
    }

    /// The bulk products read a plane's padding, which may reach past its last vector.
    RONDO_SIMD_INLINE void store_padded(Floats values, float* to, int64_t unit) const {
        store(values, to, m_plane - unit);
        if (kLanes < kPack && unit + kLanes >= m_shape.panels.hidden)
            store(0, to + kLanes, m_plane - unit - kLanes);
    }

    const SweepShape& m_shape;
    int64_t m_plane;
    bool m_last;
    Usual m_functions;
    StepOptions m_options;
    StepRows<float> m_dy, m_saved, m_gradients, m_h, m_c, m_operand;
};

/// Step 0 has no product, so turn t belongs to step t + 1.
template <class Cell>
void run_steps(const SweepJob& job, const Share& share, Range steps) {
    const Recurrence recurrence(job, share, job.sweep->steps - 1);
    for (int64_t step = steps.begin; step < steps.end; ++step) {
        const BackwardStep<Cell> cell(job, share.rows, step);
        if (step > 0) {
            recurrence.take_turn(step - 1, recurrence.operand(step - 1), cell);
            continue;
        }
        for (int64_t panel = share.panels.begin; panel < share.panels.end; ++panel)
            cell.finish(panel, {0, share.rows.size()}, nullptr);
    }
}

}  // namespace

void backward(const SweepJob& job, const Share& share, Range steps) {
    with_cell(job.shape->cell, [&]<class Cell>(Cell) { run_steps<Cell>(job, share, steps); });
}

}  // namespace rondo::cpu::RONDO_SIMD
