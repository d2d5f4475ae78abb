#pragma once

#include "common/stepwise/kernels.h"
#include "cuda/phased/cell_scratch.cuh"
#include "cuda/phased/cell_traffic.cuh"
#include "cuda/prefetch.cuh"

namespace rondo::cuda::phased {

/// What the cell warps do for one span at one stage of one step.
template <class T, bool backward, bool has_norms>
class CellTurn {
    template <int units>
    using Row = recurrent::stepwise::Row<Platform, T, CellScratch<T, backward, units>>;

public:
    /// A kernel that spans a row may take several `steps`, if its block has nothing else to do between them.
    __device__ CellTurn(const Job& job, const Span& span, int step, int stage, int steps = 1)
        : m_job(job),
          m_plan(job.plan),
          m_shared(job.division.shared),
          m_span(span),
          m_step(step),
          m_stage(stage),
          m_end(step + steps) {}

    __device__ __forceinline__ void run() const {
        const recurrent::stepwise::Pointwise pointwise = m_plan.stages[m_stage].pointwise;
        if (m_job.wide && pointwise == recurrent::stepwise::Pointwise::CELL) {
            recurrent::stepwise::with_usual_kernel<Row<kWide>, backward>(m_plan, *this);
        } else {
            recurrent::stepwise::with_kernel<Row<1>, backward>(m_plan, pointwise, *this);
        }
    }

    template <class Kernel>
    __device__ __forceinline__ void operator()(std::type_identity<Kernel> /*kernel*/) const {
        using recurrent::stepwise::Projection;
        constexpr bool kProjects = std::is_same_v<Kernel, Projection<Row<1>, backward>>;
        if constexpr (Kernel::kSpansRow != has_norms && !kProjects) {
            __builtin_unreachable();
        } else if constexpr (Kernel::kSpansRow) {
#pragma unroll 1
            for (CellTurn turn = *this; turn.m_step < m_end; ++turn.m_step) turn.template run_row<Kernel>();
        } else {
            run_units<Kernel>();
        }
    }

    /// Waits for the product that comes before this turn's kernel.
    template <bool is_row>
    __device__ __forceinline__ void receive() const {
        const bool wraps = backward && m_stage == 0;
        const int step = m_step - wraps;
        if (step >= 0)
            gather<backward, is_row>(m_job, m_span, wraps ? m_plan.stage_count - 1 : m_stage - backward,
                                     step);
        sync_role<Role::CELL>();
    }

    /// To the product that comes after this turn's kernel.
    template <bool is_row>
    __device__ __forceinline__ Outgoing<T, is_row> outgoing() const {
        const bool wraps = !backward && m_stage == m_plan.stage_count - 1;
        return {m_job, m_span, wraps ? 0 : m_stage + !backward, m_step + wraps};
    }

private:
    template <class Kernel>
    __device__ __forceinline__ void run_units() const {
        constexpr int kUnits = Kernel::RowType::kUnits;
        const auto operand = outgoing<false>();
        const int count = m_span.count();
        // A thread without a unit must also receive, so it reads the inputs of another.
        int taken = 0;
#pragma unroll 1
        for (int first = 0; first < count; first += kRoleThreads * kUnits) {
            const int index = first + role_thread() * kUnits;
            if (index < count) taken = index;
            const int unit = m_span.unit_of(taken);
            const Row<kUnits> row(sweep_of(m_job), m_plan,
                                  {m_shared, m_span.length(), taken - unit, taken - unit + m_span.in_share()},
                                  m_step, m_span.row_of(taken));
            Kernel kernel(row, unit);
            if (first == 0) receive<false>();
            if (index < count) kernel.finish();
        }
        operand.post();
    }

    template <class Kernel>
    __device__ __forceinline__ void run_row() const {
        const recurrent::Sweep& sweep = sweep_of(m_job);
        const typename Kernel::RowType row(sweep, m_plan, {m_shared, m_plan.plane, 0, m_span.in_share()},
                                           m_step, m_span.row_of(0));
        CellTeam team;
        Kernel kernel(row, team);
        if (m_step + 1 < sweep.steps) {
            prefetch_next(row.inputs, sweep.inputs,
                          backward ? m_plan.state_width : m_plan.gates * m_plan.plane);
            if (backward) prefetch_next(row.saved, sweep.saved, m_plan.saved_statistics + kPack);
        }
        receive<true>();
        kernel.finish(team);
        outgoing<true>().post();
        kernel.record(team);
        sync_role<Role::CELL>();  // before the next turn overwrites the products and the team's sums
    }

    /// Draws the next step's line of a view into L2.
    __device__ __forceinline__ static void prefetch_next(const auto& line, const View& view, int columns) {
        constexpr int kAtOnce = 128 / sizeof(T);
        CellTeam::for_each(line ? ceil_div<unsigned>(columns, kAtOnce) : 0,
                           [&](int index) { prefetch(&line[index * kAtOnce] + view.step_stride); });
    }

    const Job& m_job;
    const StepPlan& m_plan;
    const SharedLayout& m_shared;
    const Span& m_span;
    int m_step, m_stage, m_end;
};

}  // namespace rondo::cuda::phased
