#include "harness/scenario.h"

#include <algorithm>
#include <cmath>

namespace rondo::harness {

using namespace recurrent;

namespace {

void draw_cell_weights(Scenario& scenario, Sizes sizes, DType dtype, Random& random) {
    const size_t gates = std::holds_alternative<param::RNNCell>(scenario.param)
                             ? 1
                             : (std::holds_alternative<param::GRUCell>(scenario.param) ? 3 : 4);
    const size_t rows = gates * sizes.hidden;
    const auto draw = [&](Role role, const TensorShape& shape) {
        scenario.inputs[role] = HostTensor::uniform(shape, dtype, 1 / std::sqrt(sizes.hidden), random);
    };
    draw(WEIGHT_IH, {rows, sizes.input});
    draw(WEIGHT_HH, {rows, sizes.hidden});
    draw(BIAS_IH, {rows});
    draw(BIAS_HH, {rows});
}

HostTensor draw_flat_weights(const AnyOperator& op, const TensorLayout& x, size_t hidden, Random& random) {
    const TensorLayout layout = op.weight_layout(x);
    std::vector<double> values =
        HostTensor::uniform(layout, dtype::Float64(), 1 / std::sqrt(hidden), random).values;
    const TensorLayout wide_x(x, dtype::Float64());
    for (const LayerWeights& layer : op.split(wide_x, {values.data(), {layout, dtype::Float64()}})) {
        for (const TensorND* gamma : {&layer.gamma_x, &layer.gamma_h, &layer.gamma_c}) {
            std::for_each_n(static_cast<double*>(gamma->raw_ptr()), gamma->layout.total_nr_elems(),
                            [](double& value) { value += 1; });
        }
    }
    return {layout, layout.dtype, std::move(values)};
}

}  // namespace

bool Scenario::is_tf32() const {
    return std::visit([](const auto& given) { return given.compute_mode == param::ComputeMode::TF32; },
                      param);
}

Scenario random_scenario(const AnyParam& param, Sizes sizes, DType dtype, Random& random) {
    const auto handle = Handle::make_naive();
    const auto op = AnyOperator::forward(*handle, param);
    Scenario scenario{param};
    std::visit(
        [&](const auto& given) {
            if constexpr (requires { given.fwd_mode; }) {
                scenario.inputs[X] =
                    HostTensor::uniform({sizes.steps, sizes.batch, sizes.input}, dtype, 1, random);
                // TF32 is a choice for Float32 only, and the weights are laid out here in Float64.
                auto plain = given;
                plain.compute_mode = param::ComputeMode::DEFAULT;
                scenario.inputs[WEIGHTS] =
                    draw_flat_weights(*AnyOperator::forward(*handle, plain), scenario.inputs[X].layout(),
                                      given.hidden_size, random);
                scenario.with_backward = given.fwd_mode == param::FwdMode::TRAINING;
                if (given.dropout > 0 || given.zoneout > 0)
                    scenario.random_state = {{2}, dtype::Int64(), {static_cast<double>(random() >> 12), 5}};
            } else {
                scenario.inputs[X] = HostTensor::uniform({sizes.batch, sizes.input}, dtype, 1, random);
                draw_cell_weights(scenario, sizes, dtype, random);
                scenario.with_backward = true;
            }
        },
        param);

    Arguments arguments;
    for (const auto& [role, tensor] : scenario.inputs) arguments[role].layout = tensor.layout();
    op->deduce(arguments);
    const auto draw_like = [&](Role output, Role role) {
        if (arguments[output].layout.ndim != 0)
            scenario.inputs[role] = HostTensor::uniform(arguments[output].layout, dtype, 1, random);
    };
    draw_like(HY, HX);
    draw_like(CY, CX);
    if (scenario.with_backward) {
        for (const auto& [output, gradient] : {std::pair{Y, DY}, {HY, DHY}, {CY, DCY}})
            draw_like(output, gradient);
    }
    return scenario;
}

PlacedScenario::PlacedScenario(Handle& handle, const Scenario& scenario)
    : m_handle(handle), m_placement(scenario.placement) {
    arguments.separate_weights = m_placement.separate_weights;
    for (const auto& [role, host] : scenario.inputs) {
        place(role, host.layout());
        tensors[role].write(host.values);
    }
    forward.op = AnyOperator::forward(handle, scenario.param);
    place_extras(scenario);
    place_outputs(forward, scenario);
    if (!scenario.with_backward) return;
    backward.op = AnyOperator::backward(handle, scenario.param);
    place_outputs(backward, scenario);
}

void PlacedScenario::place(Role role, TensorLayout layout) {
    if (m_placement.batch_first && layout.ndim == 3 && (role == X || role == Y || role == DX || role == DY)) {
        layout.stride[0] = static_cast<ptrdiff_t>(layout[2] + 8);
        layout.stride[1] = layout.stride[0] * static_cast<ptrdiff_t>(layout[0]);
    }
    tensors[role] = Tensor(m_handle, layout, m_placement.misaligned && role != RESERVE ? 1 : 0);
    arguments[role] = tensors[role].view();
}

void PlacedScenario::place_extras(const Scenario& scenario) {
    const auto placed = [&](const HostTensor& host) {
        return extra_tensors.emplace_back(m_handle, host).view();
    };
    arguments.extras = {placed(scenario.lengths), placed(scenario.resets), placed(scenario.zoneout_mask),
                        placed(scenario.random_state)};
    if (!m_placement.prepared) return;
    const Tensor& storage =
        extra_tensors.emplace_back(make_bytes(m_handle, forward.op->prepared_bytes(arguments[X].layout)));
    m_prepared = forward.op->prepare(arguments[X].layout, arguments[WEIGHTS], storage.workspace());
    arguments.extras.prepared = m_prepared.get();
    arguments[WEIGHTS] = {};
}

void PlacedScenario::place_outputs(const Pass& pass, const Scenario& scenario) {
    pass.op->deduce(arguments);
    for (const Role role : pass.op->outputs()) {
        const Role initial = role == HY ? HX : CX;
        if (scenario.unwanted.contains(role)) {
            arguments[role] = {};
            continue;
        }
        if (m_placement.in_place && (role == HY || role == CY) && tensors.contains(initial)) {
            tensors[role] = tensors.extract(initial).mapped();
            arguments[role] = arguments[initial];
        } else {
            place(role, arguments[role].layout);
        }
        if (role != RESERVE) m_results.push_back(role);
    }
}

void PlacedScenario::plan(Pass& pass, const ExecutionPolicy& policy) {
    pass.op->base().execution_policy() = policy;
    pass.workspace =
        make_bytes(m_handle, pass.op->workspace_bytes(arguments), m_placement.misaligned ? 1 : 0);
}

Values PlacedScenario::run_all(const ExecutionPolicy& policy) {
    for (Pass* pass : {&forward, &backward}) {
        if (!pass->op) continue;
        plan(*pass, policy);
        run(*pass);
    }
    return results();
}

Values PlacedScenario::results() const {
    m_handle.synchronize();
    Values values;
    for (const Role role : m_results) values[role] = tensors.at(role).read();
    return values;
}

}  // namespace rondo::harness
