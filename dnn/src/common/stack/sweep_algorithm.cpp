#include "common/stack/sweep_algorithm.h"

#include "common/stack/empty_plan.h"
#include "common/stack/single_step_plan.h"
#include "common/stack/stack_run.h"

namespace rondo::recurrent {
namespace {

/// Shortens backward's chunks while its scratch is large beside the reserve, if that costs little time.
Schedule frugal(const Problem& problem, const Schedule& given, const Sweeper::Needs& needs,
                const Primitives& primitives) {
    constexpr double kMostSlowdown = 1.02;
    constexpr size_t kFewElements = 18 << 20;
    const DType storage = primitives.storage_dtype(problem.dtype);
    const size_t enough = std::max(Reserve(problem, storage).bytes() / 2, storage.size(kFewElements));
    const double most_cost = kMostSlowdown * given.whole_cost(problem, primitives, needs);
    Schedule best = given;
    for (size_t bytes = StackMemory(problem, best, needs, primitives).bytes; bytes > enough;) {
        Schedule shorter = best;
        shorter.chunk_steps = ceil_div(problem.steps, best.chunks(problem) + 1);
        const size_t fewer = StackMemory(problem, shorter, needs, primitives).bytes;
        if (fewer >= bytes || shorter.whole_cost(problem, primitives, needs) > most_cost) break;
        std::tie(best, bytes) = std::tie(shorter, fewer);
    }
    return best;
}

class StackPlan final : public RecurrentPlan {
public:
    explicit StackPlan(Stack stack) : m_stack(std::move(stack)) {}

    size_t workspace_bytes() const override { return m_stack.memory.bytes; }

    double cost() const override {
        return m_stack.schedule.whole_cost(m_stack.problem, m_stack.primitives, m_stack.sweeper->needs());
    }

    void run(const Tensors& tensors, std::byte* workspace) const override {
        (m_stack.problem.backward ? run_backward : run_forward)(m_stack, tensors, workspace);
    }

private:
    Stack m_stack;
};

}  // namespace

RecurrentProposal SweepAlgorithm::propose(const Problem& problem, size_t workspace_limit) const {
    if (problem.steps == 0 || problem.batch == 0) return {make_empty_plan(m_primitives, problem)};
    const bool needs_reserve = problem.backward || problem.has_reserve;
    return problem.single_step && needs_reserve ? propose_single_step(problem, workspace_limit)
                                                : propose_stack(problem, workspace_limit);
}

RecurrentProposal SweepAlgorithm::propose_stack(const Problem& problem, size_t workspace_limit) const {
    auto [sweeper, schedule, refusal] = offer(problem);
    if (!sweeper) return RecurrentProposal::refuse(refusal);
    if (problem.backward) schedule = frugal(problem, schedule, sweeper->needs(), m_primitives);
    StackMemory memory(problem, schedule, sweeper->needs(), m_primitives);
    // Carrying sums between chunks takes memory too, so the shortest chunk is not always the smallest plan.
    for (Schedule shorter = schedule; memory.bytes > workspace_limit && shorter.chunk_steps > 1;) {
        shorter.chunk_steps = ceil_div(shorter.chunk_steps, 2);
        StackMemory smaller(problem, shorter, sweeper->needs(), m_primitives);
        if (smaller.bytes >= memory.bytes) continue;
        memory = std::move(smaller);
        schedule = shorter;
    }
    const Reserve reserve(problem, memory.storage);
    return {std::make_unique<StackPlan>(
        Stack{m_primitives, problem, std::move(sweeper), schedule, std::move(memory), reserve})};
}

RecurrentProposal SweepAlgorithm::propose_single_step(const Problem& problem, size_t workspace_limit) const {
    Problem step = problem;
    step.has_reserve = true;
    RecurrentProposal main = propose_stack(step, workspace_limit);
    if (!main.plan) return main;
    RecurrentProposal replay;
    if (!problem.has_reserve) {
        step.backward = step.wants_dx = step.wants_dw = false;
        replay = propose_stack(step, workspace_limit);
        if (!replay.plan) return replay;
    }
    return {make_single_step_plan(m_primitives, problem, std::move(main.plan), std::move(replay.plan))};
}

}  // namespace rondo::recurrent
