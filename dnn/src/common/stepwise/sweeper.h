// The sweep that runs every cell, option and size: at each step, library products and pointwise kernels.
#pragma once

#include <algorithm>

#include "common/cells/rnn.h"
#include "common/stepwise/layer_norm_lstm.h"
#include "common/stepwise/unit_kernels.h"

namespace rondo::recurrent::stepwise {

template <class Platform, class T>
class StepwiseSweeper final : public Sweeper {
    using Step = stepwise::Step<Platform, T>;
    using Usual = typename Step::Usual;
    using Custom = typename Step::Custom;

public:
    /// `step_cost` is the microseconds that one sweep's step takes.
    StepwiseSweeper(Platform platform, Primitives& primitives, const Problem& problem, double step_cost)
        : m_platform(platform),
          m_primitives(primitives),
          m_problem(problem),
          m_storage(primitives.storage_dtype(problem.dtype)),
          m_step_cost(step_cost * problem.directions),
          m_usual(problem.has_usual_functions()),
          m_plane(padded(problem.hidden_size)),
          m_state_width(padded(problem.state_size())) {
        const DType real = real_dtype(m_storage);
        const auto book = [&](int64_t width, DType dtype) {
            return Scratch{m_memory.book(problem.batch * width, dtype), dtype, width};
        };
        m_products = book(std::max(problem.gates_width(), m_state_width), real);
        m_operand = book(problem.backward ? problem.gates_width() : m_state_width, m_storage);
        m_inner = book(m_plane, m_storage);
        m_h = book(m_state_width, real);
        m_c = book(problem.shape().has_cell_state ? m_plane : 0, real);
    }

    Needs needs() const override {
        return {.scratch_bytes = m_memory.bytes(), .run_cost = m_step_cost / 2, .step_cost = m_step_cost};
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch, Workspace workspace) const override {
        for (const Sweep& sweep : sweeps) {
            pad_state((m_problem.backward ? m_h : m_operand).in(scratch), sweep.h_in);
            for (int32_t index = 0; index < sweep.steps; ++index) {
                const Step step = step_of(sweep, index, scratch);
                m_problem.backward ? backward(step, workspace) : forward(step, workspace);
            }
            if (m_problem.backward && sweep.h_out) {
                const Transfer last{.destination = sweep.h_out,
                                    .extent = {1, m_problem.batch, m_problem.state_size()},
                                    .source = m_h.in(scratch)};
                m_primitives.transfer({&last, 1});
            }
        }
    }

private:
    struct Scratch {
        Region region;
        DType dtype;
        int64_t width = 0;

        View in(std::byte* base) const { return View::dense(region.in(base), dtype, 0, width); }
    };

    void pad_state(const View& destination, const View& state) const {
        const Transfer transfer{.destination = destination,
                                .extent = {1, m_problem.batch, m_state_width},
                                .source = state,
                                .valid = {1, m_problem.batch, m_problem.state_size()}};
        m_primitives.transfer({&transfer, 1});
    }

    Step step_of(const Sweep& sweep, int32_t index, std::byte* scratch) const {
        Step step{sweep.at_step(index, m_h.in(scratch), m_c.in(scratch)),
                  SavedRow(m_problem),
                  GradientRow(m_problem),
                  m_problem.hidden_size,
                  m_problem.state_size(),
                  m_problem.proj_size != 0,
                  m_products.in(scratch),
                  m_operand.in(scratch),
                  m_inner.in(scratch)};
        // Backward's products add to the gradient of h, so that one stays in scratch throughout.
        if (m_problem.backward) step.sweep.h_in = step.sweep.h_out = m_h.in(scratch);
        return step;
    }

    void forward(const Step& step, Workspace workspace) const {
        const View& recurrent = step.sweep.weights[kRecurrentWeight];
        const auto multiply = [&](const View& operand, const View& weight, const View& result, int64_t n,
                                  int64_t k) {
            m_primitives.matmul({.m = m_problem.batch,
                                 .n = n,
                                 .k = k,
                                 .a = operand,
                                 .b = weight,
                                 .c = result,
                                 .transpose_b = true,
                                 .tf32 = m_problem.tf32},
                                workspace);
        };
        multiply(step.operand, recurrent, step.products, direct_gates() * m_plane, m_state_width);
        if (m_problem.cell == CellKind::RESET_BEFORE_GRU) {
            m_platform.for_each(m_problem.batch, m_plane, ResetForward<Step>{step});
            multiply(step.inner, recurrent.from(direct_gates()),
                     step.products.from(0, 0, direct_gates() * m_plane), m_plane, m_plane);
        }
        run_cell<CellForward, LayerNormLstmForward>(step);
        if (step.projects) {
            multiply(step.inner, step.sweep.weights[kProjection], step.products, m_state_width, m_plane);
            m_platform.for_each(m_problem.batch, m_state_width, ProjectionForward<Step>{step});
        }
    }

    void backward(const Step& step, Workspace workspace) const {
        const View& recurrent = step.sweep.weights[kRecurrentWeight];
        const auto multiply = [&](const View& gradient, const View& weight, const View& result, int64_t n,
                                  int64_t k, bool accumulate) {
            m_primitives.matmul({.m = m_problem.batch,
                                 .n = n,
                                 .k = k,
                                 .a = gradient,
                                 .b = weight,
                                 .c = result,
                                 .accumulate = accumulate,
                                 .tf32 = m_problem.tf32},
                                workspace);
        };
        if (step.projects) {
            m_platform.for_each(m_problem.batch, m_state_width, ProjectionBackward<Step>{step});
            const View gradient = step.sweep.outputs.from(0, 0, step.gradient_row.column[kProjection]);
            multiply(gradient, step.sweep.weights[kProjection], step.products, m_plane, m_state_width, false);
        }
        run_cell<CellBackward, LayerNormLstmBackward>(step);
        if (m_problem.cell == CellKind::RESET_BEFORE_GRU) {
            multiply(step.operand.from(0, 0, direct_gates() * m_plane), recurrent.from(direct_gates()),
                     step.products, m_plane, m_plane, false);
            m_platform.for_each(m_problem.batch, m_plane, ResetBackward<Step>{step});
        }
        multiply(step.operand, recurrent, step.sweep.h_out, m_state_width, direct_gates() * m_plane, true);
    }

    /// The gates whose product takes h itself.
    int64_t direct_gates() const {
        return m_problem.shape().gates - (m_problem.cell == CellKind::RESET_BEFORE_GRU ? 1 : 0);
    }

    template <template <class, class, class> class UnitKernel, template <class> class RowKernel>
    void run_cell(const Step& step) const {
        const auto run_units = [&]<class Cell, class Functions>() {
            m_platform.for_each(m_problem.batch, m_plane, UnitKernel<Step, Cell, Functions>{step});
        };
        const auto run_either = [&]<class Cell>(Cell) {
            m_usual ? run_units.template operator()<Cell, Usual>()
                    : run_units.template operator()<Cell, Custom>();
        };
        switch (m_problem.cell) {
            case CellKind::RNN: return run_units.template operator()<cells::Rnn, Custom>();
            case CellKind::GRU: return run_either(cells::Gru{});
            case CellKind::RESET_BEFORE_GRU:
                return run_units.template operator()<cells::ResetBeforeGru, Custom>();
            case CellKind::LSTM: return run_either(cells::Lstm{});
            case CellKind::LAYER_NORM_LSTM:
                return m_platform.for_each_row(m_problem.batch, m_plane, RowKernel<Step>{{step}});
        }
    }

    Platform m_platform;
    Primitives& m_primitives;
    Problem m_problem;
    DType m_storage;
    double m_step_cost;
    bool m_usual;
    int64_t m_plane, m_state_width;
    MemoryPlan m_memory;
    Scratch m_products, m_operand, m_inner, m_h, m_c;
};

}  // namespace rondo::recurrent::stepwise
