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
          m_cell_options(job.sweep->options),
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
        for_each_line(panel, rows, [&](int64_t row, int64_t unit) {
            for_each_input(row, [&](const float* plane) { fetch_to_level_2(plane + unit); });
            for (int64_t at = 0; at < m_shape.gradient_row.width; at += m_plane)
                fetch_to_level_2(m_gradients[row] + at + unit);
        });
    }

    /// Null sums are zeros.
    [[gnu::flatten, gnu::noinline]] void finish(int64_t panel, Range rows, const float* sums) const {
        // Otherwise each cell in turn would wait for the level 2 cache.
        for_each_line(panel, rows, [&](int64_t row, int64_t unit) {
            for_each_input(row, [&](const float* plane) { fetch(plane + unit); });
        });
        for (int64_t row = rows.begin; row < rows.end; ++row)
            finish_row(row, units_of(panel),
                       sums != nullptr ? sums + (row - rows.begin) * kWidestPanel : nullptr);
    }

private:
    static constexpr CellShape kShape = Cell::kShape;
    /// The whole vectors of a plain row that go in lockstep. A plain RNN's chain is too short to gain.
    static constexpr int kTogether = kShape.gates > 1 ? 2 : 1;

    Range units_of(int64_t panel) const {
        return {panel * kWidestPanel, lesser((panel + 1) * kWidestPanel, m_shape.panels.hidden)};
    }
    int64_t previous_state() const {
        return kShape.has_cell_state ? m_shape.saved_row.previous_c : m_shape.saved_row.previous_h;
    }

    RONDO_SIMD_INLINE void for_each_line(int64_t panel, Range rows, const auto& visit) const {
        const Range units = units_of(panel);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            for (int64_t unit = units.begin; unit < units.end; unit += kLineBytes / sizeof(float))
                visit(row, unit);
        }
    }
    RONDO_SIMD_INLINE void for_each_input(int64_t row, const auto& visit) const {
        unrolled<kShape.saved>([&](int plane) { visit(m_saved[row] + plane * m_plane); });
        visit(m_saved[row] + previous_state());
        if (m_dy) visit(m_dy[row]);
    }

    RONDO_SIMD_INLINE void finish_row(int64_t row, Range units, const float* sums) const {
        const auto sums_at = [&](int64_t unit) {
            return sums != nullptr ? sums + unit - units.begin : nullptr;
        };
        int64_t unit = units.begin;
        if (m_options.is_plain(row)) {
            for (; unit + kTogether * kLanes <= units.end; unit += kTogether * kLanes)
                finish_units<true, kTogether>(row, unit, kLanes, sums_at(unit));
        }
        for (; unit < units.end; unit += kLanes)
            finish_units<false, 1>(row, unit, m_shape.panels.hidden - unit, sums_at(unit));
    }

    /// For `count` vectors, each with `valid` units.
    template <bool plain, int count>
    RONDO_SIMD_INLINE void finish_units(int64_t row, int64_t unit, int64_t valid,
                                        const float* products) const {
        using Real = Vectors<count>;
        const auto read = [](const float* from, int64_t lanes = kLanes) {
            return load_apart<count>(from, kLanes, lanes);
        };
        const StepControl control = plain ? StepControl{} : m_options.control(row);
        Real saved[kShape.saved];
        unrolled<kShape.saved>(
            [&](int plane) { saved[plane] = read(m_saved[row] + plane * m_plane + unit, valid); });
        const Real state = read(m_saved[row] + previous_state() + unit, valid);
        const State<Real> previous = kShape.has_cell_state ? State<Real>{0, state} : State<Real>{state};

        const State<Real> carried{read(m_h[row] + unit) + (products != nullptr ? read(products) : Real(0)),
                                  kShape.has_cell_state ? read(m_c[row] + unit) : Real(0)};
        const Real d_h = m_dy ? carried.h + read(m_dy[row] + unit, valid) : carried.h;
        Zoneout<Real> zoneout{false, 1};
        if constexpr (!plain) zoneout = m_options.zoneout(row, unit, valid);
        GateSums<Real, kShape.gates> sums;
        const State<Real> direct = Cell::backward(UsualFor<count>(m_cell_options), saved, previous,
                                                  {zoneout.to_new(d_h), carried.c}, sums);

        store_apart<count>(control.if_live(control.across(zoneout.to_old(d_h) + direct.h), carried.h),
                           m_h[row] + unit, kLanes);
        if constexpr (kShape.has_cell_state)
            store_apart<count>(control.if_live(control.across(direct.c), carried.c), m_c[row] + unit, kLanes);
        unrolled<kShape.gates>([&](int gate) { write_gate<count>(row, unit, gate, control, sums); });
    }

    template <int count>
    RONDO_SIMD_INLINE void write_gate(int64_t row, int64_t unit, int gate, StepControl control,
                                      const GateSums<Vectors<count>, kShape.gates>& sums) const {
        const int64_t column = gate * m_plane + unit;
        float* const gradients = m_gradients[row] + column;
        store_padded<count>(control.if_live(sums.input[gate]), gradients, unit);
        if constexpr (!kShape.adds_sums) {
            store_padded<count>(control.if_live(sums.recurrent[gate]),
                                gradients + m_shape.gradient_row.column[recurrent::kRecurrentWeight], unit);
        }
        const Vectors<count> operand = control.across(sums.recurrent[gate]);
        m_last ? store_padded<count>(operand, m_operand[row] + column, unit)
               : store_apart<count>(operand, m_operand[row] + unit * kShape.gates + gate * kLanes,
                                    kShape.gates * kLanes);
    }

    /// The bulk products read a plane's padding, which may reach past its last vector.
    template <int count>
    RONDO_SIMD_INLINE void store_padded(const Vectors<count>& values, float* to, int64_t unit) const {
        store_apart<count>(values, to, kLanes, count == 1 ? m_plane - unit : kLanes);
        const int64_t end = unit + count * kLanes;
        if (kLanes < kPack && end >= m_shape.panels.hidden) store(0, to + count * kLanes, m_plane - end);
    }

    const SweepShape& m_shape;
    int64_t m_plane;
    bool m_last;
    const CellOptions& m_cell_options;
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
