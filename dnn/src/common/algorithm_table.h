#pragma once

#include <vector>

#include "common/algorithm.h"
#include "common/fail.h"
#include "rondo/oprs/base.h"

namespace rondo {

/// Asks each of an operator's algorithms about a problem, and picks one.
template <class Problem, class Tensors>
class AlgorithmTable {
public:
    using Entry = Algorithm<Problem, Tensors>;

    void add(std::unique_ptr<Entry> algorithm) { m_entries.push_back(std::move(algorithm)); }

    std::vector<AlgorithmInfo> describe(const Problem& problem, const ExecutionPolicy& policy) const {
        std::vector<AlgorithmInfo> infos;
        for (const auto& entry : m_entries) {
            const Proposal<Tensors> proposal = ask(*entry, problem, policy.workspace_limit);
            infos.push_back({entry->name(), proposal.refusal,
                             proposal.plan ? proposal.workspace_in_bytes() : 0,
                             proposal.plan ? proposal.plan->cost() : 0});
        }
        return infos;
    }

    /// The cheapest plan that the policy allows; the earlier entry wins a tie.
    Proposal<Tensors> choose(const Problem& problem, const ExecutionPolicy& policy) const {
        if (m_entries.empty()) fail("this backend has no algorithm for the operator");
        Proposal<Tensors> best;
        std::string refusals;
        std::string names;
        for (const auto& entry : m_entries) {
            if (!policy.algorithm.empty() && policy.algorithm != entry->name()) {
                names += (names.empty() ? "" : ", ") + std::string(entry->name());
                continue;
            }
            Proposal<Tensors> proposal = ask(*entry, problem, policy.workspace_limit);
            if (!proposal.plan) {
                refusals += text("; {}: {}", entry->name(), proposal.refusal);
            } else if (!best.plan || proposal.plan->cost() < best.plan->cost()) {
                best = std::move(proposal);
            }
        }
        if (best.plan) return best;
        if (refusals.empty())
            fail("execution_policy: expected one of {}, got \"{}\"", names, policy.algorithm);
        fail("no algorithm can run this{}", refusals);
    }

private:
    static Proposal<Tensors> ask(const Entry& entry, const Problem& problem, size_t limit) {
        const size_t usable = limit > MemoryPlan::kAlignment ? limit - MemoryPlan::kAlignment : 0;
        Proposal<Tensors> proposal = entry.propose(problem, usable);
        if (proposal.plan && proposal.workspace_in_bytes() > limit) {
            return proposal.refuse(text("needs {} bytes of workspace, and the limit is {}",
                                        proposal.workspace_in_bytes(), limit));
        }
        proposal.algorithm = entry.name();
        return proposal;
    }

    std::vector<std::unique_ptr<Entry>> m_entries;
};

}  // namespace rondo
