#pragma once

#include <memory>
#include <string>

#include "common/stack/schedule.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent {

/// An algorithm that brings a time loop and leaves layers, directions, bulk products, single steps and
/// empty problems to the stack.
class SweepAlgorithm : public RecurrentAlgorithm {
public:
    explicit SweepAlgorithm(Primitives& primitives) : m_primitives(primitives) {}

    RecurrentProposal propose(const Problem& problem, size_t workspace_limit) const final;

protected:
    struct Offer {
        std::unique_ptr<Sweeper> sweeper;
        /// The stack shortens its chunks if the workspace limit asks for that.
        Schedule schedule = {};
        std::string refusal = {};
    };

    /// The problem has at least one step and one row.
    virtual Offer offer(const Problem& problem) const = 0;
    Primitives& primitives() const { return m_primitives; }

private:
    RecurrentProposal propose_stack(const Problem& problem, size_t workspace_limit) const;
    RecurrentProposal propose_single_step(const Problem& problem, size_t workspace_limit) const;

    Primitives& m_primitives;
};

}  // namespace rondo::recurrent
