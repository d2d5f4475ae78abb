#include "bench/recurrent_run.h"

#include <algorithm>
#include <cmath>

namespace rondo::bench {

using namespace recurrent;
using harness::AnyOperator;

RecurrentRun::RecurrentRun(Handle& handle, const Workload& workload, const ExecutionPolicy& policy)
    : m_handle(handle), m_workload(workload) {
    const Shape& shape = workload.shape;
    const TensorLayout x({shape.steps, shape.batch, shape.input}, workload.precision.dtype);
    m_passes.push_back(AnyOperator::forward(handle, workload.param()));
    draw(X, x, 1);
    draw(WEIGHTS, m_passes[0]->weight_layout(x), 1 / std::sqrt(shape.hidden));
    if (workload.ragged) give_lengths();
    allocate_outputs(*m_passes[0]);
    draw(HX, arguments[HY].layout, 1);
    draw(CX, arguments[CY].layout, 1);
    if (workload.training) {
        for (const auto& [output, gradient] : {std::pair{Y, DY}, {HY, DHY}, {CY, DCY}})
            draw(gradient, arguments[output].layout, 1);
        m_passes.push_back(AnyOperator::backward(handle, workload.param()));
        allocate_outputs(*m_passes[1]);
    }
    m_call = arguments;
    if (!workload.training) prepare_weights();
    const auto can_force = [&](const auto& pass) {
        return std::ranges::contains(usable_algorithms(*pass), policy.algorithm);
    };
    // If no pass can, the operator says why.
    const bool any_can = std::ranges::any_of(m_passes, can_force);
    for (const auto& pass : m_passes) {
        if (!any_can || can_force(pass)) pass->base().execution_policy() = policy;
    }
    allocate_workspace();
}

void RecurrentRun::run() const {
    for (const auto& pass : m_passes) pass->exec(m_call, m_workspace.workspace());
}

Measurement RecurrentRun::measurement(double microseconds) const {
    const std::string first = m_passes.front()->base().last_algorithm();
    const std::string last = m_passes.back()->base().last_algorithm();
    const size_t bytes = m_workspace.workspace().size + m_tensors.at(RESERVE).workspace().size;
    return {m_workload.shape.name,
            m_workload.precision,
            m_workload.mode(),
            {first == last ? first : first + "+" + last, microseconds, bytes},
            {}};
}

std::vector<Side> RecurrentRun::try_algorithms(const Side& by_default, const std::function<double()>& time) {
    std::vector<Side> sides;
    double least = by_default.microseconds;
    for (const auto& pass : m_passes) {
        std::string& forced = pass->base().execution_policy().algorithm;
        std::string fastest = pass->base().last_algorithm();
        std::vector<std::string> others = usable_algorithms(*pass);
        std::erase(others, fastest);
        for (const std::string& name : others) {
            forced = name;
            allocate_workspace();
            sides.push_back(measurement(time()).rondo);
            if (sides.back().microseconds < least)
                std::tie(least, fastest) = std::tie(sides.back().microseconds, name);
        }
        forced = fastest;
    }
    allocate_workspace();
    return sides;
}

double RecurrentRun::distance_to(const Tensors& results) const {
    double worst = 0;
    for (const auto& [role, theirs] : results) {
        // A gradient that has vanished over a long sequence counts against the inputs' scale.
        const std::vector<double> expected = theirs.sample();
        worst = std::max(worst, harness::relative_error(m_tensors.at(role).sample(), expected,
                                                        0.01 * std::sqrt(expected.size())));
    }
    return worst;
}

void RecurrentRun::allocate(Role role, const TensorLayout& layout) {
    m_tensors[role] = harness::Tensor(m_handle, layout);
    arguments[role] = m_tensors[role].view();
}

void RecurrentRun::draw(Role role, const TensorLayout& layout, double bound) {
    if (layout.ndim == 0) return;
    allocate(role, layout);
    m_tensors[role].fill_uniform(bound, m_random);
}

void RecurrentRun::give_lengths() {
    const Shape& shape = m_workload.shape;
    std::vector<double> lengths(shape.batch);
    for (size_t row = 0; row < lengths.size(); ++row)
        lengths[row] = std::ceil(shape.steps * (1 - static_cast<double>(row) / shape.batch));
    m_lengths = harness::Tensor(m_handle, {{shape.batch}, dtype::Int32(), lengths});
    arguments.extras.lengths = m_lengths.view();
}

void RecurrentRun::allocate_outputs(const AnyOperator& pass) {
    pass.deduce(arguments);
    for (const Role role : pass.outputs()) allocate(role, arguments[role].layout);
}

std::vector<std::string> RecurrentRun::usable_algorithms(const AnyOperator& pass) const {
    std::vector<std::string> names;
    for (const AlgorithmInfo& info : pass.algorithms(m_call)) {
        if (info.usable()) names.push_back(info.name);
    }
    return names;
}

void RecurrentRun::allocate_workspace() {
    size_t bytes = 0;
    for (const auto& pass : m_passes) bytes = std::max(bytes, pass->workspace_bytes(m_call));
    m_workspace = harness::make_bytes(m_handle, bytes);
}

void RecurrentRun::prepare_weights() {
    m_storage = harness::make_bytes(m_handle, m_passes[0]->prepared_bytes(arguments[X].layout));
    m_prepared = m_passes[0]->prepare(arguments[X].layout, arguments[WEIGHTS], m_storage.workspace());
    m_call.extras.prepared = m_prepared.get();
    m_call[WEIGHTS] = {};
}

}  // namespace rondo::bench
