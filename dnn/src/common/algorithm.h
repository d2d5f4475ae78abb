#pragma once

#include <memory>
#include <string>

#include "common/memory_plan.h"

namespace rondo {

/// One algorithm's way to run one problem, fixed before any pointer is known.
template <class Tensors>
class Plan {
public:
    virtual ~Plan() = default;
    virtual size_t workspace_bytes() const = 0;
    /// Estimated microseconds.
    virtual double cost() const = 0;
    /// `workspace` has MemoryPlan's alignment.
    virtual void run(const Tensors& tensors, std::byte* workspace) const = 0;
};

/// A plan, or the reason why there is none.
template <class Tensors>
struct Proposal {
    std::unique_ptr<Plan<Tensors>> plan;
    std::string refusal = {};
    const char* algorithm = "";

    static Proposal refuse(std::string reason) { return {nullptr, std::move(reason)}; }
    size_t workspace_in_bytes() const { return MemoryPlan::with_slack(plan->workspace_bytes()); }
};

template <class Problem, class Tensors>
class Algorithm {
public:
    virtual ~Algorithm() = default;
    virtual const char* name() const = 0;
    /// Tries to stay within `workspace_limit`; the table refuses a plan that does not.
    virtual Proposal<Tensors> propose(const Problem& problem, size_t workspace_limit) const = 0;
};

/// A plan that calls `run(tensors, workspace)`.
template <class Tensors, class Run>
Proposal<Tensors> propose_to(Run run, double cost, size_t workspace_bytes = 0) {
    struct Closure final : Plan<Tensors> {
        Run work;
        double microseconds;
        size_t bytes;

        Closure(Run given, double time, size_t size)
            : work(std::move(given)), microseconds(time), bytes(size) {}
        size_t workspace_bytes() const override { return bytes; }
        double cost() const override { return microseconds; }
        void run(const Tensors& tensors, std::byte* workspace) const override { work(tensors, workspace); }
    };
    return {std::make_unique<Closure>(std::move(run), cost, workspace_bytes)};
}

/// An algorithm that calls `propose(problem, workspace_limit)`.
template <class Problem, class Tensors, class Propose>
std::unique_ptr<Algorithm<Problem, Tensors>> make_algorithm(const char* name, Propose propose) {
    struct Closure final : Algorithm<Problem, Tensors> {
        const char* label;
        Propose answer;

        Closure(const char* text, Propose given) : label(text), answer(std::move(given)) {}
        const char* name() const override { return label; }
        Proposal<Tensors> propose(const Problem& problem, size_t limit) const override {
            return answer(problem, limit);
        }
    };
    return std::make_unique<Closure>(name, std::move(propose));
}

}  // namespace rondo
