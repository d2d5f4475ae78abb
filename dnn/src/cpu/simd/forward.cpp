#include "cpu/simd/forward_cells.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

/// The job with the weights and hoisted sums of one of its passes.
SweepJob pass_of(SweepJob job, int64_t pass) {
    const Panels& panels = job.shape->panels;
    const int64_t packed_columns = pass * panels.count * panels.width;
    const int64_t columns = job.shape->packed ? packed_columns : pass * panels.hidden;
    for (PanelWeights* matrix : {&job.weights.input, &job.weights.recurrent})
        matrix->data += columns * matrix->depth * matrix->element_bytes();
    job.weights.input_bias += packed_columns;
    job.weights.recurrent_bias += packed_columns;
    job.projected = job.projected.from(0, 0, pass * panels.pass_width());
    return job;
}

/// Gathers the sums of one pass at one step, and gives them to one of forward_cells.h.
template <class Epilogue>
class ForwardPass {
public:
    ForwardPass(const SweepJob& job, Range rows, int64_t step, auto... more)
        : m_job(job),
          m_shape(*job.shape),
          m_epilogue(job, rows, step, more...),
          m_options(*job.sweep, step, rows.begin),
          m_inputs(m_shape.panels, job.weights.input),
          m_x(job.sweep->inputs, step, rows.begin),
          m_projected(job.projected, step, rows.begin) {}

    void run(const Share& share, int64_t step) {
        const Recurrence recurrence(m_job, share, m_job.sweep->steps);
        if (m_shape.packed) return recurrence.take_turn(step, m_epilogue.operand(), *this);
        for (int64_t panel = share.panels.begin; panel < share.panels.end; ++panel) {
            for (int64_t row = 0; row < share.rows.size(); ++row) run_unpacked(panel, row);
        }
    }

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
        for (int64_t row = rows.begin; row < rows.end; ++row) {
            for (int64_t at = 0; m_shape.hoists && at < kWidth; at += kLine)
                fetch(m_projected[row] + m_job.projected.step_stride + panel * kWidth + at);
            for (int64_t unit = panel * kUnits; unit < (panel + 1) * kUnits; unit += kLine)
                m_epilogue.prefetch(row, unit);
        }
    }

    RONDO_SIMD_INLINE void finish(int64_t panel, Range rows, const float* sums) const {
        for (int64_t row = rows.begin; row < rows.end;) {
            const float* const inputs = m_shape.hoists ? m_projected[row] + panel * kWidth
                                                       : m_buffer + (row - m_first_buffered) * kWidth;
            row += finish_some<Epilogue::kMostRows>(panel, {row, rows.end},
                                                    {inputs, sums + (row - rows.begin) * kWidth});
        }
    }

private:
    static constexpr int kGates = Epilogue::kGates;
    static constexpr int64_t kUnits = kGates == 1 ? kWidestPanel : kLanes;
    static constexpr int64_t kWidth = kGates * kUnits;

    struct Sums {
        const float *input, *recurrent;
    };

    /// The whole pass for one panel and row, on weights as the caller holds them.
    void run_unpacked(int64_t panel, int64_t row) {
        alignas(kLineBytes) float sums[kWidth] = {};
        const int64_t hidden = m_shape.panels.hidden;
        const int64_t units = lesser(kUnits, hidden - panel * kUnits);
        const auto rows_of = [&](const PanelWeights& weights, int gate) {
            return View{
                weights.data + (gate * hidden + panel * kUnits) * weights.depth * weights.element_bytes(), 0,
                weights.depth, 1, weights.dtype};
        };
        const SweepWeights& weights = m_job.weights;
        std::memcpy(m_buffer, weights.input_bias + panel * kWidth, sizeof(sums));
        for (int gate = 0; gate < kGates; ++gate) {
            float* const inputs = m_buffer + gate * kUnits;
            dots({m_x[row], rows_of(weights.input, gate), units, weights.input.depth, inputs, inputs});
            dots({m_epilogue.operand()[row], rows_of(weights.recurrent, gate), units, hidden, nullptr,
                  sums + gate * kUnits});
        }
        m_first_buffered = row;
        finish(panel, {row, row + 1}, sums);
    }

    /// Takes the first of the rows, with as many after it as can go in lockstep. Returns their number.
    template <int most>
    RONDO_SIMD_INLINE int64_t finish_some(int64_t panel, Range rows, Sums given) const {
        if constexpr (most == 1) {
            m_options.is_plain(rows.begin) ? finish_rows<true, 1>(panel, rows.begin, given)
                                           : finish_rows<false, 1>(panel, rows.begin, given);
        } else {
            const bool leaves_one = most > 2 && rows.size() == most + 1;
            if (rows.size() < most || leaves_one || !m_options.are_plain({rows.begin, rows.begin + most}))
                return finish_some<most - 1>(panel, rows, given);
            finish_rows<true, most>(panel, rows.begin, given);
        }
        return most;
    }

    template <bool plain, int rows>
    [[gnu::flatten, gnu::noinline]] void finish_rows(int64_t panel, int64_t row, Sums given) const {
        const StepControl control = plain ? StepControl{} : m_options.control(row);
        const float* const bias = m_job.weights.recurrent_bias + panel * kWidth;
        const int64_t input_pitch = m_shape.hoists ? m_projected.pitch() : kWidth;
        for (int64_t first = 0; first < kUnits && panel * kUnits + first < m_shape.panels.hidden;
             first += kLanes) {
            GateSums<Vectors<rows>, kGates> sums;
            unrolled<kGates>([&](int gate) {
                const int64_t at = gate * kUnits + first;
                sums.input[gate] = load_apart<rows>(given.input + at, input_pitch);
                sums.recurrent[gate] = control.across(load_apart<rows>(given.recurrent + at, kWidth)) +
                                       load_apart<rows>(bias + at, 0);
            });
            m_epilogue.template finish<plain, rows>(row, panel * kUnits + first, control, sums);
        }
    }

    const SweepJob& m_job;
    const SweepShape& m_shape;
    Epilogue m_epilogue;
    StepOptions m_options;
    PanelProducts m_inputs;
    StepRows<float> m_x, m_projected;
    /// The input's sums for a block of rows, unless they were hoisted.
    int64_t m_first_buffered = 0;
    alignas(kLineBytes) float m_buffer[kBlockRows * kWidth];
};

template <class Functions>
void run_reset_before(const SweepJob& job, const Share& share, Range phases) {
    using Gru = cells::ResetBeforeGru;
    const SweepJob passes[] = {pass_of(job, Gru::kReset), pass_of(job, Gru::kUpdate),
                               pass_of(job, Gru::kCandidate)};
    for (int64_t phase = phases.begin; phase < phases.end; ++phase) {
        const int64_t step = phase / 2;
        if (phase % 2 == 1) {
            ForwardPass<CandidateStep<Functions>>(passes[Gru::kCandidate], share.rows, step).run(share, step);
            continue;
        }
        // r comes first, so that the product for z covers the wait for r·h.
        for (const int gate : {Gru::kReset, Gru::kUpdate})
            ForwardPass<GateAhead<Functions>>(passes[gate], share.rows, step, gate).run(share, step);
    }
}

template <class Functions>
void run_phases(const SweepJob& job, const Share& share, Range phases) {
    if (job.shape->cell == recurrent::CellKind::RESET_BEFORE_GRU)
        return run_reset_before<Functions>(job, share, phases);
    with_cell(job.shape->cell, [&]<class Cell>(Cell) {
        for (int64_t step = phases.begin; step < phases.end; ++step)
            ForwardPass<CellStep<Cell, Functions>>(job, share.rows, step).run(share, step);
    });
}

/// A tile's rows are steps of one batch row.
void project_pass(const SweepJob& job, const Share& share, Range steps) {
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

}  // namespace

void project(const SweepJob& job, const Share& share, Range steps) {
    for (int64_t pass = 0; pass < job.shape->panels.passes; ++pass)
        project_pass(pass_of(job, pass), share, steps);
}

void forward(const SweepJob& job, const Share& share, Range phases) {
    job.shape->usual_functions ? run_phases<Usual>(job, share, phases)
                               : run_phases<Custom>(job, share, phases);
}

}  // namespace rondo::cpu::RONDO_SIMD
