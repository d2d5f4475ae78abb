#include "common/recurrent/rows.h"
#include "common/stack/single_step_plan.h"
#include "common/stack/sweep_algorithm.h"
#include "cpu/recurrent/algorithms.h"
#include "cpu/recurrent/backward.h"
#include "cpu/recurrent/forward.h"

namespace rondo::cpu {

using namespace recurrent;

namespace {

/// The shared stack round the fused backward sweep.
class BackwardStack final : public SweepAlgorithm {
public:
    BackwardStack(Context& context, Primitives& primitives)
        : SweepAlgorithm(primitives), m_context(context) {}

    const char* name() const override { return "fused"; }

private:
    Offer offer(const Problem& problem) const override {
        // A chunk's gradient rows should still be in the last-level cache when the bulk products read them,
        // and be enough to repay packing the weights again.
        constexpr int64_t kChunkElements = int64_t{1} << 19;
        constexpr int64_t kLeastRows = 768;
        const int64_t rows = std::max(kLeastRows, kChunkElements / GradientRow(problem).width);
        const int64_t chunks = std::max<int64_t>(problem.steps / ceil_div(rows, problem.batch), 1);
        return {make_backward_sweeper(m_context, problem), {1, ceil_div(problem.steps, chunks)}};
    }

    Context& m_context;
};

class Fused final : public RecurrentAlgorithm {
public:
    Fused(Context& context, Primitives& primitives)
        : m_context(context), m_primitives(primitives), m_stack(context, primitives) {}

    const char* name() const override { return m_stack.name(); }

    RecurrentProposal propose(const Problem& problem, size_t workspace_limit) const override {
        if (const char* reason = why_not(problem)) return RecurrentProposal::refuse(reason);
        if (problem.steps == 0 || problem.batch == 0) return m_stack.propose(problem, workspace_limit);
        if (!problem.single_step || !(problem.backward || problem.has_reserve))
            return {plan_pass(problem, workspace_limit)};
        Problem main = problem;
        main.has_reserve = true;
        Problem replay = main;
        replay.backward = replay.wants_dx = replay.wants_dw = false;
        return {make_single_step_plan(m_primitives, problem, plan_pass(main, workspace_limit),
                                      problem.has_reserve ? nullptr : plan_pass(replay, workspace_limit))};
    }

private:
    static const char* why_not(const Problem& problem) {
        if (problem.backward && !problem.has_usual_functions())
            return "its backward pass has only the usual activations, with no clip, peephole or input_forget";
        if (problem.backward && problem.cell == CellKind::RESET_BEFORE_GRU)
            return "its backward pass has no reset before the product";
        return why_not_fused(problem);
    }

    std::unique_ptr<RecurrentPlan> plan_pass(Problem problem, size_t workspace_limit) const {
        problem.single_step = false;
        return problem.backward ? m_stack.propose(problem, workspace_limit).plan
                                : make_forward_plan(m_context, m_primitives, problem, workspace_limit);
    }

    Context& m_context;
    Primitives& m_primitives;
    BackwardStack m_stack;
};

}  // namespace

const char* why_not_fused(const Model& model) {
    if (model.dtype == dtype::Float64()) return "it computes in Float32";
    if (model.cell == CellKind::LAYER_NORM_LSTM || model.proj_size != 0)
        return "it has no LayerNorm or projection";
    if (model.input_bias_rows != 1 || model.recurrent_bias_rows != 1) return "it takes one bias for all rows";
    return nullptr;
}

std::unique_ptr<RecurrentAlgorithm> make_fused(Context& context, Primitives& primitives) {
    return std::make_unique<Fused>(context, primitives);
}

}  // namespace rondo::cpu
