// The sweep that runs every cell, option and size: at each step, library products and pointwise kernels.
#pragma once

#include <algorithm>
#include <vector>

#include "common/stepwise/kernels.h"
#include "common/stepwise/step.h"

namespace rondo::recurrent::stepwise {

/// Where a step has many units, each call of a kernel takes `kWide` of them if it can.
template <class Platform, class T, int kWide = 1>
class StepwiseSweeper final : public Sweeper {
    using Step = stepwise::Step<Platform, T>;

public:
    /// `step_cost` is the microseconds that one sweep's step takes.
    StepwiseSweeper(Platform platform, Primitives& primitives, const Problem& problem, double step_cost)
        : m_platform(platform),
          m_primitives(primitives),
          m_plan(problem),
          m_batch(problem.batch),
          m_tf32(problem.tf32),
          m_storage(primitives.storage_dtype(problem.dtype)),
          m_real(real_dtype(m_storage)),
          m_step_cost(step_cost * problem.directions) {
        const auto book = [&](int64_t width, DType dtype) {
            return Buffer{m_memory.book(m_batch * width, dtype), dtype, width};
        };
        // A plane of the state's width is always the last that its kernel uses.
        const int64_t overhang = std::max(m_plan.state_width - m_plan.plane, 0);
        m_products = book(m_plan.product_planes * m_plan.plane + overhang, m_real);
        m_operands = book(m_plan.operand_planes * m_plan.plane + overhang, m_storage);
        m_h = book(m_plan.state_width, m_real);
        m_c = book(m_plan.has_cell_state ? m_plan.plane : 0, m_real);
        // A product cannot take a ragged h in place.
        if (m_plan.state_size != m_plan.state_width)
            m_run_cost =
                problem.directions * primitives.transfer_cost(m_storage.size(m_batch * m_plan.state_width));
    }

    Needs needs() const override {
        return {.scratch_bytes = m_memory.bytes(), .run_cost = m_run_cost, .step_cost = m_step_cost};
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch, Workspace workspace) const override {
        for (const Sweep& sweep : sweeps) run_sweep(sweep, scratch, workspace);
    }

private:
    struct Buffer {
        Region region;
        DType dtype;
        int64_t width = 0;

        View in(std::byte* base) const { return View::dense(region.in(base), dtype, 0, width); }
    };

    /// The sweep's own states are used in place wherever their form allows, since a copy costs a launch.
    void run_sweep(Sweep sweep, std::byte* scratch, Workspace workspace) const {
        const View h = m_h.in(scratch);
        const View c = m_c.in(scratch);
        const View operands = m_operands.in(scratch);
        std::vector<Transfer> before;
        std::vector<Transfer> after;

        View first_operand =
            !m_plan.backward && sweep.h_in.dtype == m_storage.enumv() ? as_matrix(sweep.h_in) : View{};
        if (!m_plan.backward && !first_operand) {
            first_operand = planes_of(operands, m_plan.stages[0].operand);
            before.push_back(copy(first_operand, sweep.h_in, m_plan.state_size));
            before.back().extent.columns = m_plan.state_width;
        }
        if (!suits_kernels(sweep.h_in))
            before.push_back(copy(h, std::exchange(sweep.h_in, h), m_plan.state_size));
        if (!suits_kernels(sweep.c_in))
            before.push_back(copy(c, std::exchange(sweep.c_in, c), m_plan.hidden_size));
        // Backward's last product adds to h_out.
        if (!suits_kernels(sweep.h_out) || (m_plan.backward && sweep.h_out && !as_matrix(sweep.h_out)))
            after.push_back(copy(std::exchange(sweep.h_out, h), h, m_plan.state_size));
        if (!suits_kernels(sweep.c_out))
            after.push_back(copy(std::exchange(sweep.c_out, c), c, m_plan.hidden_size));

        m_primitives.transfer(before);
        Shares shares;
        for (int32_t index = 0; index < sweep.steps; ++index) {
            shares = run_step({sweep.at_step(index, h, c), m_plan, m_products.in(scratch), operands, shares},
                              index == 0 ? first_operand : View{}, index + 1 == sweep.steps, workspace);
        }
        m_primitives.transfer(after);
    }

    /// Forward's first product takes `first_operand` if there is one. Backward may return its last product,
    /// for the next step to add.
    Shares run_step(Step step, const View& first_operand, bool is_last, Workspace workspace) const {
        Sweep& sweep = step.sweep;
        const View h_out = sweep.h_out;
        // A plain LSTM's h reaches the next step only through the product, so the kernels need not carry it.
        const bool carries_h = !m_plan.has_cell_state || sweep.controls || sweep.has_zoneout();
        if (!carries_h && m_plan.backward) sweep.h_out = {};
        if (!carries_h && step.h_shares.count != 0) sweep.h_in = {};
        if (!carries_h && !m_plan.backward && !sweep.saved) {
            sweep.h_in = {};
            if (!is_last) sweep.h_out = {};
        }
        for (int index = 0; index < m_plan.stage_count; ++index) {
            const Stage& stage = m_plan.stages[index];
            const View operand =
                index == 0 && first_operand ? first_operand : planes_of(step.operands, stage.operand);
            const View result = stage.adds_to_h ? h_out : planes_of(step.products, stage.result);
            const Matmul matmul = product(sweep, stage, operand, result, stage.adds_to_h && carries_h);
            if (m_plan.backward) run_kernel<true>(step, index);
            if (stage.adds_to_h && !is_last && m_primitives.groups() != nullptr) {
                const Shares shares = m_primitives.groups()->run_in_shares(matmul, workspace);
                if (shares.count != 0) return shares;
            }
            if (result) m_primitives.matmul(matmul, workspace);
            if (!m_plan.backward) run_kernel<false>(step, index);
        }
        return {};
    }

    View planes_of(const View& buffer, Planes planes) const {
        return buffer.from(0, 0, planes.first * m_plan.plane);
    }

    Transfer copy(const View& destination, const View& source, int64_t width) const {
        return {.destination = destination, .extent = {1, m_batch, width}, .source = source};
    }

    bool suits_kernels(const View& state) const {
        return !state || (state.column_stride == 1 &&
                          (state.dtype == m_storage.enumv() || state.dtype == m_real.enumv()));
    }

    /// An h as a product can take it, if it has that form; else absent.
    View as_matrix(View h) const {
        constexpr int64_t kMostPitch = int64_t{1} << 30;
        if (m_batch == 1) h.row_stride = m_plan.state_width;
        const bool fits = h && m_plan.state_size == m_plan.state_width && h.rows_aligned_to(kPack);
        return fits && h.row_stride >= m_plan.state_width && h.row_stride < kMostPitch ? h : View{};
    }

    Matmul product(const Sweep& sweep, const Stage& stage, const View& operand, View result,
                   bool accumulate) const {
        result.row_stride =
            std::max<int64_t>(result.row_stride, stage.result.columns());  // a lone row has none
        return {.m = m_batch,
                .n = stage.result.columns(),
                .k = stage.operand.columns(),
                .a = operand,
                .b = sweep.weights[stage.weight].from(stage.first_gate),
                .c = result,
                .transpose_b = !m_plan.backward,
                .accumulate = accumulate,
                .tf32 = m_tf32};
    }

    template <bool backward>
    void run_kernel(const Step& step, int stage) const {
        const auto launch = [&]<class Kernel>(std::type_identity<Kernel>) {
            const int columns = m_plan.kernel_width(stage) / Kernel::RowType::kUnits;
            if constexpr (Kernel::kSpansRow) {
                m_platform.for_each_row(m_batch, columns, RowLoop<Step, Kernel>{step});
            } else {
                m_platform.for_each(m_batch, columns, UnitLoop<Step, Kernel>{step});
            }
        };
        if (kWide > 1 && stage == m_plan.cell_stage() && goes_wide(step.sweep))
            return with_usual_kernel<typename Step::template Row<kWide, backward>, backward>(m_plan, launch);
        with_kernel<typename Step::template Row<1, backward>, backward>(
            m_plan, m_plan.stages[stage].pointwise, launch);
    }

    bool goes_wide(const Sweep& sweep) const {
        // Fewer leave a GPU so empty that only a thread's own time counts.
        constexpr int64_t kManyUnits = 1 << 15;
        const auto aligned = [](const View& state) { return !state || state.rows_aligned_to(kWide); };
        return m_batch * m_plan.plane >= kManyUnits && m_plan.can_take(kWide) &&
               rows_aligned_to(sweep, kWide) &&
               std::ranges::all_of(std::array{sweep.h_in, sweep.h_out, sweep.c_in, sweep.c_out}, aligned);
    }

    Platform m_platform;
    Primitives& m_primitives;
    StepPlan m_plan;
    int64_t m_batch;
    bool m_tf32;
    DType m_storage, m_real;
    double m_run_cost = 0, m_step_cost;
    MemoryPlan m_memory;
    Buffer m_products, m_operands, m_h, m_c;
};

}  // namespace rondo::recurrent::stepwise
