#include "fuzz/recurrent_call.h"

namespace rondo::test {
namespace {

struct Extra {
    const char* name;
    HostTensor Scenario::* values;
    TensorND RecurrentExtras::* tensor;
};

constexpr Extra kExtras[] = {{"lengths", &Scenario::lengths, &RecurrentExtras::lengths},
                             {"resets", &Scenario::resets, &RecurrentExtras::resets},
                             {"zoneout_mask", &Scenario::zoneout_mask, &RecurrentExtras::zoneout_mask},
                             {"random_state", &Scenario::random_state, &RecurrentExtras::random_state}};

class Passes {
public:
    Passes(Handle& handle, const AnyParam& param, bool with_backward)
        : m_ops{AnyOperator::forward(handle, param)} {
        if (with_backward) m_ops.push_back(AnyOperator::backward(handle, param));
    }

    const std::shared_ptr<AnyOperator>& forward() const { return m_ops.front(); }

    Arguments arguments_of(NamedTensors named) const {
        Arguments arguments;
        for (int role = 0; role < ROLE_COUNT; ++role) arguments.tensors[role] = named[std::to_string(role)];
        for (const Extra& extra : kExtras) arguments.extras.*extra.tensor = named[extra.name];
        Arguments deduced = arguments;
        forward()->deduce(deduced);
        arguments[RESERVE].layout = deduced[RESERVE].layout;
        return arguments;
    }

    size_t workspace_bytes(const Arguments& arguments) const {
        size_t most = 0;
        for (const auto& op : m_ops) most = std::max(most, op->workspace_bytes(arguments));
        return kReserveAlignment + arguments[RESERVE].layout.span().dist_byte() + most;
    }

    void exec(Arguments arguments, Workspace workspace) const {
        const size_t reserve_bytes = arguments[RESERVE].layout.span().dist_byte();
        void* reserve = workspace.raw_ptr;
        std::align(kReserveAlignment, reserve_bytes, reserve, workspace.size);
        arguments[RESERVE].reset_ptr(reserve);
        for (const auto& op : m_ops)
            op->exec(arguments,
                     {static_cast<std::byte*>(reserve) + reserve_bytes, workspace.size - reserve_bytes});
    }

private:
    static constexpr size_t kReserveAlignment = 16;

    std::vector<std::shared_ptr<AnyOperator>> m_ops;
};

}  // namespace

CallMaker recurrent_call(const AnyParam& param, bool with_backward) {
    return [=](Handle& handle) {
        const Passes passes(handle, param, with_backward);
        return LayerCall{
            {passes.forward(), &passes.forward()->base()},
            [=](const NamedTensors& named) {
                return passes.forward()->algorithms(passes.arguments_of(named));
            },
            [=](const NamedTensors& named) { return passes.workspace_bytes(passes.arguments_of(named)); },
            [=](const NamedTensors& named, Workspace workspace) {
                passes.exec(passes.arguments_of(named), workspace);
            }};
    };
}

NamedArguments named_arguments(const Scenario& scenario) {
    const auto naive = Handle::make_naive();
    const PlacedScenario placed(*naive, scenario);
    NamedArguments named;
    for (const auto& [role, tensor] : placed.tensors) {
        if (role != RESERVE && placed.arguments[role].layout.ndim != 0)
            named[std::to_string(role)] = {tensor.layout()};
    }
    for (const auto& [role, input] : scenario.inputs) named[std::to_string(role)] = Argument::of(input);
    for (const Extra& extra : kExtras) named[extra.name] = Argument::of(scenario.*extra.values);
    return named;
}

}  // namespace rondo::test
