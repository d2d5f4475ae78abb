// A recurrent operator's call as plain data, and that call placed on a backend.
#pragma once

#include <map>
#include <set>

#include "harness/any_operator.h"
#include "harness/tensor.h"

namespace rondo::harness {

using Values = std::map<Role, HostTensor>;

/// How the tensors lie in memory, which must not change the results.
struct Placement {
    /// x, y and their gradients are stored batch first, with gaps between rows.
    bool batch_first = false;
    /// No tensor starts on more than its element's alignment.
    bool misaligned = false;
    bool separate_weights = false;
    bool prepared = false;
    /// The final states overwrite the initial ones.
    bool in_place = false;
};

struct Scenario {
    AnyParam param;
    /// Forward's inputs and the incoming gradients. A missing one is absent.
    Values inputs = {};
    HostTensor lengths = {}, resets = {}, zoneout_mask = {}, random_state = {};
    bool with_backward = false;
    std::set<Role> unwanted = {};
    Placement placement = {};

    DType dtype() const { return inputs.at(recurrent::X).dtype; }
    bool is_tf32() const;
};

struct Sizes {
    size_t steps = 1, batch = 1, input = 1;
    /// For single-step operators, whose param does not say.
    size_t hidden = 0;
};

/// Every input drawn, weights as PyTorch initialises them. Has a backward pass unless the param infers.
Scenario random_scenario(const AnyParam& param, Sizes sizes, DType dtype, Random& random);

/// Allocates the scenario's tensors, with outputs and workspaces poisoned, and runs its passes.
class PlacedScenario {
public:
    struct Pass {
        std::unique_ptr<AnyOperator> op;
        Tensor workspace;
    };

    PlacedScenario(Handle& handle, const Scenario& scenario);

    /// Sets the pass's policy, and gives it the workspace that this needs.
    void plan(Pass& pass, const ExecutionPolicy& policy = {});
    void run(Pass& pass) const { pass.op->exec(arguments, pass.workspace.workspace()); }
    /// Plans and runs each pass, and returns the results.
    Values run_all(const ExecutionPolicy& policy = {});
    /// Every wanted output but the reserve.
    Values results() const;

    Pass forward, backward;
    Arguments arguments;
    std::map<Role, Tensor> tensors;
    std::vector<Tensor> extra_tensors;

private:
    void place(Role role, TensorLayout layout);
    void place_extras(const Scenario& scenario);
    void place_outputs(const Pass& pass, const Scenario& scenario);

    Handle& m_handle;
    Placement m_placement;
    std::vector<Role> m_results;
    std::shared_ptr<const PreparedWeights> m_prepared;
};

inline Values run(Handle& handle, const Scenario& scenario, const ExecutionPolicy& policy = {}) {
    return PlacedScenario(handle, scenario).run_all(policy);
}

}  // namespace rondo::harness
