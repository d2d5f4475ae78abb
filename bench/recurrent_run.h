#pragma once

#include <functional>
#include <map>

#include "bench/shapes.h"
#include "harness/tensor.h"

namespace rondo::bench {

/// A workload's tensors, and Rondo's calls on them. Inference prepares its weights beforehand.
class RecurrentRun {
public:
    using Tensors = std::map<harness::Role, harness::Tensor>;

    /// A forced algorithm that can run only one of the passes leaves the other to the default.
    RecurrentRun(Handle& handle, const Workload& workload, const ExecutionPolicy& policy);

    void run() const;
    /// A row with Rondo's side filled in.
    Measurement measurement(double microseconds) const;
    /// Times each pass's other algorithms with `time`, beside the fastest so far of the other pass.
    std::vector<Side> try_algorithms(const Side& by_default, const std::function<double()>& time);
    /// The worst relative L2 distance to a peer's outputs and gradients.
    double distance_to(const Tensors& results) const;

    /// With flat weights, for the peer to read.
    harness::Arguments arguments;

private:
    void allocate(harness::Role role, const TensorLayout& layout);
    void draw(harness::Role role, const TensorLayout& layout, double bound);
    void give_lengths();
    void allocate_outputs(const harness::AnyOperator& pass);
    void prepare_weights();
    std::vector<std::string> usable_algorithms(const harness::AnyOperator& pass) const;
    void allocate_workspace();

    Handle& m_handle;
    Workload m_workload;
    harness::Random m_random{1};
    std::vector<std::unique_ptr<harness::AnyOperator>> m_passes;
    Tensors m_tensors;
    harness::Arguments m_call;
    harness::Tensor m_workspace, m_storage, m_lengths;
    std::shared_ptr<const PreparedWeights> m_prepared;
};

}  // namespace rondo::bench
