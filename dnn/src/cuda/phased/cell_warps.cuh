#pragma once

#include "cuda/phased/cell_turn.cuh"

namespace rondo::cuda::phased {

/// Runs the stages' pointwise kernels on the block's shares, whose states stay in shared memory.
template <class T, bool backward, bool has_norms>
class CellWarps {
    using Turn = CellTurn<T, backward, has_norms>;

public:
    __device__ explicit CellWarps(const Job& job)
        : m_job(job), m_plan(job.plan), m_shared(job.division.shared) {}

    __device__ __forceinline__ void run() const {
        for_each_state([](const View& in, const View& /*out*/, int row, int unit, bool exists, float& state) {
            state = exists ? load<Platform, float>(in, row, unit) : 0;
        });
        sync_role<Role::CELL>();
        if constexpr (!backward) post_first_h();
        const int steps = sweep_of(m_job).steps;
        const Sharing& first = m_job.division.stages[0].sharing;
        const int at_once =
            has_norms && m_plan.stage_count == 1 && first.share == first.span.value() ? steps : 1;
#pragma unroll 1
        for (int step = 0; step < steps; step += at_once) {
#pragma unroll 1
            for (int stage = 0; stage < m_plan.stage_count; ++stage) {
#pragma unroll 1
                for (Span span = first_span(stage); span; span.advance())
                    Turn(m_job, span, step, stage, at_once).run();
            }
        }
        if constexpr (backward) {
            for (Span span = first_span(0); span; span.advance())
                Turn(m_job, span, steps, 0).template receive<false>();
        }
        for_each_state([](const View& /*in*/, const View& out, int row, int unit, bool exists, float& state) {
            if (exists) store<Platform>(out, row, unit, state);
        });
    }

private:
    __device__ Span first_span(int stage) const { return Span(m_job.division.stages[stage].sharing); }

    /// Calls `visit(in, out, row, unit, exists, state)`.
    __device__ __forceinline__ void for_each_state(auto visit) const {
        const recurrent::Sweep& sweep = sweep_of(m_job);
#pragma unroll 1
        for (int is_c = 0; is_c <= int{m_plan.has_cell_state}; ++is_c) {
            for (Span span = first_span(is_c ? m_plan.cell_stage() : m_plan.h_stage()); span;
                 span.advance()) {
                float* states = in_shared<float>(is_c ? m_shared.c : m_shared.h) + span.in_share();
                CellTeam::for_each(span.count(), [&](int index) {
                    const int unit = span.unit_of(index);
                    visit(is_c ? sweep.c_in : sweep.h_in, is_c ? sweep.c_out : sweep.h_out,
                          span.row_of(index), unit, unit < (is_c ? m_plan.hidden_size : m_plan.state_size),
                          states[index]);
                });
            }
        }
    }

    __device__ __forceinline__ void post_first_h() const {
        for (Span span = first_span(m_plan.h_stage()); span; span.advance()) {
            const CellScratch<T, backward, 1> scratch{m_shared, span.length(), 0, span.in_share()};
            CellTeam::for_each(span.count(), [&](int index) {
                scratch.operand(StepPlan::kStateOperand, index) = convert<T>(scratch.h(index, true));
            });
            Turn(m_job, span, -1, m_plan.h_stage()).template outgoing<false>().post();
            sync_role<Role::CELL>();
        }
    }

    const Job& m_job;
    const StepPlan& m_plan;
    const SharedLayout& m_shared;
};

}  // namespace rondo::cuda::phased
