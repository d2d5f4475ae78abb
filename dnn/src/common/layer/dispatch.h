// The way from a call's arguments to a running plan, for every LayerOperator.
//
// A Call holds the param and the arguments, and has:
//   kName, kTable          the operator's name, and its member of Backend::Tables
//   describe()             checks the layouts and gives the Problem
//   check_memory(check)    adds each tensor to a MemoryCheck
//   tensors()              what a plan runs on
//   run_empty(primitives)  optional: what an empty problem still has to write
#pragma once

#include "common/memory_check.h"
#include "rondo/oprs/layer_operator.h"

namespace rondo {

/// An argument of a size query, which has a layout and no memory.
inline TensorND unplaced(const TensorLayout& layout) { return {nullptr, layout}; }

template <class Call>
Call unplaced_call(const decltype(Call::param)& param, const decltype(Call::extras)& extras,
                   const auto&... layouts) {
    return {param, unplaced(layouts)..., extras};
}

/// Runs `action`, and names the operator in any Error.
template <class Call>
auto as_operator(auto action) {
    return on_behalf_of([] { return Call::kName; }, action);
}

/// No algorithm sees a problem that is empty().
template <class Call>
class Dispatch {
    using Problem = decltype(std::declval<Call>().describe());
    using Tensors = decltype(std::declval<Call>().tensors());
    using Operator = LayerOperator<decltype(Call::param)>;

public:
    static size_t workspace_size(Operator& op, const Call& call) {
        return as_operator<Call>([&] {
            const Problem problem = call.describe();
            return problem.empty() ? 0 : plan(op, problem).workspace_in_bytes();
        });
    }

    static std::vector<AlgorithmInfo> algorithms(const Operator& op, const Call& call) {
        return as_operator<Call>([&] {
            const Problem problem = call.describe();
            std::vector<AlgorithmInfo> infos;
            if (problem.empty()) return infos;
            op.backend().on_device([&] { infos = table(op).describe(problem, op.execution_policy()); });
            return infos;
        });
    }

    static void run(Operator& op, const Call& call, Workspace workspace) {
        as_operator<Call>([&] {
            const Problem problem = call.describe();
            const Proposal<Tensors>* chosen = problem.empty() ? nullptr : &plan(op, problem);
            op.backend().on_device([&] {
                MemoryCheck check(op.backend());
                call.check_memory(check);
                if (chosen != nullptr) check.add_workspace(workspace, chosen->workspace_in_bytes());
                check.refuse_overlap();
                if (chosen != nullptr) {
                    chosen->plan->run(call.tensors(), MemoryPlan::aligned(workspace.raw_ptr));
                } else if constexpr (requires { &Call::run_empty; }) {
                    call.run_empty(op.backend().primitives());
                }
            });
            op.set_last_algorithm(chosen != nullptr ? chosen->algorithm : "");
        });
    }

private:
    /// A runtime repeats one problem many times.
    struct Latest final : PlanCache {
        Problem problem;
        ExecutionPolicy policy;
        Proposal<Tensors> chosen;
    };

    static const auto& table(const Operator& op) { return op.backend().tables.*Call::kTable; }

    static const Proposal<Tensors>& plan(Operator& op, const Problem& problem) {
        if (!op.m_cache) op.m_cache = std::make_unique<Latest>();
        auto& latest = static_cast<Latest&>(*op.m_cache);
        if (!latest.chosen.plan || problem != latest.problem || op.execution_policy() != latest.policy) {
            op.backend().on_device([&] { latest.chosen = table(op).choose(problem, op.execution_policy()); });
            latest.problem = problem;
            latest.policy = op.execution_policy();
        }
        return latest.chosen;
    }
};

}  // namespace rondo
