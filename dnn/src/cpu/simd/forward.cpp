#include "cpu/simd/recurrence.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

/// The epilogue of one forward step.
template <class Cell>
class ForwardStep {
public:
    ForwardStep(const SweepJob& job, Range rows, int64_t step)
        : m_job(job),
          m_shape(*job.shape),
          m_functions(job.sweep->options),
          m_options(*job.sweep, step, rows.begin),
          m_inputs(m_shape.panels, job.weights.input),
          m_x(job.sweep->inputs, step, rows.begin),
          m_projected(job.projected, step, rows.begin),
          m_y(job.sweep->outputs, step, rows.begin),
          m_saved(job.sweep->saved, step, rows.begin),
          m_old_h(operand_of(job, rows, step), m_shape.operand_pitch),
          m_new_h(operand_of(job, rows, step + 1), m_shape.operand_pitch),
          m_c(job.scratch.c, m_shape.state_pitch, rows.begin) {}

    const std::byte* first_read(int64_t panel, const std::byte* recurrent) const {
        return m_shape.hoists ? recurrent : m_inputs.at(panel);
    }

    RONDO_SIMD_INLINE void begin(int64_t panel, Range rows, const std::byte* upcoming) {
        if (m_shape.hoists) return;
        m_first_buffered = rows.begin;
        m_inputs.multiply(panel, {m_x[rows.begin], m_x.pitch()}, rows.size(),
                          m_job.weights.input_bias + panel * kWidth, {m_buffer, kWidth}, upcoming);
    }

    /// The hoisted sums are fetched a step ahead, since another core may hold them.
    RONDO_SIMD_INLINE void prefetch(int64_t panel, Range rows) const {
        constexpr int64_t kLine = kLineBytes / sizeof(float);
        const int64_t plane = padded(m_shape.panels.hidden);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            for (int64_t at = 0; m_shape.hoists && at < kWidth; at += kLine)
                fetch(m_projected[row] + m_job.projected.step_stride + panel * kWidth + at);
            for (int64_t unit = panel * kUnits; unit < (panel + 1) * kUnits; unit += kLine) {
                if (m_y) fetch(m_y[row] + unit);
                for (int64_t at = unit; m_saved && at < m_shape.saved_row.width; at += plane)
                    fetch_to_level_2(m_saved[row] + at);
            }
        }
    }

    [[gnu::flatten, gnu::noinline]] void finish(int64_t panel, Range rows, const float* sums) const {
        const float* const bias = m_job.weights.recurrent_bias + panel * kWidth;
        for (int64_t row = rows.begin; row < rows.end; ++row, sums += kWidth) {
            const float* const inputs = m_shape.hoists ? m_projected[row] + panel * kWidth
                                                       : m_buffer + (row - m_first_buffered) * kWidth;
            for (int64_t at = 0; at < kUnits && panel * kUnits + at < m_shape.panels.hidden; at += kLanes) {
                const Sums place{inputs + at, sums + at, bias + at};
                m_options.is_plain(row) ? finish_units<true>(row, panel * kUnits + at, place)
                                        : finish_units<false>(row, panel * kUnits + at, place);
            }
        }
    }

    /// The whole step for one panel and row, on weights as the caller holds them.
    void run_unpacked(int64_t panel, int64_t row) {
        alignas(kLineBytes) float sums[kWidth] = {};
        const int64_t hidden = m_shape.panels.hidden;
        const int64_t units = lesser(kUnits, hidden - panel * kUnits);
        const auto rows_of = [&](const PanelWeights& weights, int gate) {
            const int64_t bytes = weights.dtype == DTypeEnum::Float32 ? 4 : 2;
            return View{weights.data + (gate * hidden + panel * kUnits) * weights.depth * bytes, 0,
                        weights.depth, 1, weights.dtype};
        };
        const SweepWeights& weights = m_job.weights;
        std::memcpy(m_buffer, weights.input_bias + panel * kWidth, sizeof(sums));
        for (int gate = 0; gate < kShape.gates; ++gate) {
            float* const inputs = m_buffer + gate * kUnits;
            dots({m_x[row], rows_of(weights.input, gate), units, weights.input.depth, inputs, inputs});
            dots({m_old_h[row], rows_of(weights.recurrent, gate), units, hidden, nullptr,
                  sums + gate * kUnits});
        }
        m_first_buffered = row;
        finish(panel, {row, row + 1}, sums);
    }

private:
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int64_t kUnits = kShape.gates == 1 ? kWidestPanel : kLanes;
    static constexpr int64_t kWidth = kShape.gates * kUnits;

    struct Sums {
        const float *input, *recurrent, *recurrent_bias;
    };

    template <bool plain>
    RONDO_SIMD_INLINE void finish_units(int64_t row, int64_t unit, Sums given) const {
        const StepControl control = plain ? StepControl{} : m_options.control(row);
        GateSums<Floats, kShape.gates> sums;
        unrolled<kShape.gates>([&](int gate) {
            const int64_t at = gate * kUnits;
            sums.input[gate] = load(given.input + at);
            sums.recurrent[gate] =
                control.across(load(given.recurrent + at)) + load(given.recurrent_bias + at);
        });
        const State<Floats> carried{load(m_old_h[row] + unit),
                                    kShape.has_cell_state ? load(m_c[row] + unit) : Floats(0)};
        const State<Floats> previous{control.across(carried.h), control.across(carried.c)};
        Floats saved[kShape.saved];
        State<Floats> next = Cell::forward(m_functions, sums, previous, saved);

        const int64_t valid = m_shape.panels.hidden - unit;
        if constexpr (!plain) next.h = m_options.zoneout(row, unit, valid).blend(previous.h, next.h);
        store(control.if_live(next.h, carried.h), m_new_h[row] + unit);
        if constexpr (kShape.has_cell_state) store(control.if_live(next.c, carried.c), m_c[row] + unit);
        if (m_y) store(control.if_live(next.h), m_y[row] + unit, valid);
        if (m_saved) save(m_saved[row] + unit, unit, saved, previous);
    }

    RONDO_SIMD_INLINE void save(float* to, int64_t unit, const Floats* saved, State<Floats> previous) const {
        const int64_t plane = padded(m_shape.panels.hidden);
        unrolled<kShape.saved>([&](int index) { store(saved[index], to + index * plane, plane - unit); });
        store(previous.h, to + m_shape.saved_row.previous_h, plane - unit);
        if constexpr (kShape.has_cell_state)
            store(previous.c, to + m_shape.saved_row.previous_c, plane - unit);
    }

    const SweepJob& m_job;
    const SweepShape& m_shape;
    Functions m_functions;
    StepOptions m_options;
    PanelProducts m_inputs;
    StepRows<float> m_x, m_projected, m_y, m_saved, m_old_h, m_new_h, m_c;
    /// The input's sums for a block of rows, unless they were hoisted.
    int64_t m_first_buffered = 0;
    alignas(kLineBytes) float m_buffer[kBlockRows * kWidth];
};

template <class Cell>
void run_steps(const SweepJob& job, const Share& share, Range steps) {
    const Recurrence recurrence(job, share, job.sweep->steps);
    for (int64_t step = steps.begin; step < steps.end; ++step) {
        ForwardStep<Cell> cell(job, share.rows, step);
        if (job.shape->packed) {
            recurrence.take_turn(step, cell);
            continue;
        }
        for (int64_t panel = share.panels.begin; panel < share.panels.end; ++panel) {
            for (int64_t row = 0; row < share.rows.size(); ++row) cell.run_unpacked(panel, row);
        }
    }
}

}  // namespace

/// A tile's rows are steps of one batch row.
void project(const SweepJob& job, const Share& share, Range steps) {
    const Panels& panels = job.shape->panels;
    const PanelProducts products(panels, job.weights.input);
    const View& x = job.sweep->inputs;
    for (int64_t panel = share.panels.begin; panel < share.panels.end; ++panel) {
        const int64_t column = panel * panels.width;
        for (int64_t row = share.rows.begin; row < share.rows.end; ++row) {
            products.multiply(panel, {&x.at<float>(steps.begin, row, 0), x.step_stride}, steps.size(),
                              job.weights.input_bias + column,
                              {&job.projected.at<float>(steps.begin, row, column), job.projected.step_stride},
                              products.at(lesser(panel + 1, share.panels.end - 1)));
        }
    }
}

void forward(const SweepJob& job, const Share& share, Range steps) {
    with_cell(job.shape->cell, [&]<class Cell>(Cell) { run_steps<Cell>(job, share, steps); });
}

}  // namespace rondo::cpu::RONDO_SIMD
