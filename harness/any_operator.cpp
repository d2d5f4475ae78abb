#include "harness/any_operator.h"

#include <stdexcept>
#include <utility>

namespace rondo::harness {
namespace {

template <class Forward, class Backward>
struct Family {};

Family<RNN, RNNBackward> family_of(const param::RNN&) { return {}; }
Family<GRU, GRUBackward> family_of(const param::GRU&) { return {}; }
Family<LSTM, LSTMBackward> family_of(const param::LSTM&) { return {}; }
Family<LayerNormLSTM, LayerNormLSTMBackward> family_of(const param::LayerNormLSTM&) { return {}; }
Family<RNNCell, RNNCellBackward> family_of(const param::RNNCell&) { return {}; }
Family<GRUCell, GRUCellBackward> family_of(const param::GRUCell&) { return {}; }
Family<LSTMCell, LSTMCellBackward> family_of(const param::LSTMCell&) { return {}; }

template <class Operator, class Forward, class Positions = std::make_index_sequence<Operator::ROLES.size()>>
class Proxy;

template <class Operator, class Forward, size_t... position>
class Proxy<Operator, Forward, std::index_sequence<position...>> final : public AnyOperator {
    static constexpr auto& kRoles = Operator::ROLES;

public:
    Proxy(Handle& handle, const Operator::Param& param)
        : m_operator(handle.create_operator<Operator>()), m_forward(handle.create_operator<Forward>()) {
        m_operator->param() = m_forward->param() = param;
    }

    OperatorBase& base() override { return *m_operator; }
    std::span<const Role> inputs() const override { return std::span(kRoles).first(Operator::NR_INPUTS); }
    std::span<const Role> outputs() const override { return std::span(kRoles).last(Operator::NR_OUTPUTS); }

    void deduce(Arguments& arguments) const override {
        m_operator->deduce_layout(arguments[kRoles[position]].layout..., arguments.extras);
    }
    size_t workspace_bytes(const Arguments& arguments) override {
        return m_operator->get_workspace_in_bytes(arguments[kRoles[position]].layout..., arguments.extras);
    }
    std::vector<AlgorithmInfo> algorithms(const Arguments& arguments) const override {
        return m_operator->get_all_algorithms_info(arguments[kRoles[position]].layout..., arguments.extras);
    }
    void exec(const Arguments& arguments, Workspace workspace) override {
        m_operator->exec(argument<kRoles[position]>(arguments)..., workspace, arguments.extras);
    }

    TensorLayout weight_layout(const TensorLayout& x) const override {
        return on_sequence<TensorLayout>([&](auto& forward) { return forward.deduce_weight_layout(x); });
    }
    std::vector<LayerWeights> split(const TensorLayout& x, const TensorND& flat) const override {
        return on_sequence<std::vector<LayerWeights>>(
            [&](auto& forward) { return forward.split_weights(x, flat); });
    }
    size_t prepared_bytes(const TensorLayout& x) const override {
        return on_sequence<size_t>([&](auto& forward) { return forward.get_prepared_size_in_bytes(x); });
    }
    std::shared_ptr<const PreparedWeights> prepare(const TensorLayout& x, const TensorND& flat,
                                                   Workspace storage) override {
        return on_sequence<std::shared_ptr<const PreparedWeights>>(
            [&](auto& forward) { return forward.prepare_weights(x, flat, storage); });
    }

private:
    template <Role role>
    decltype(auto) argument(const Arguments& arguments) const {
        if constexpr (role == recurrent::WEIGHTS || role == recurrent::DWEIGHTS) {
            const bool separate = arguments.separate_weights && arguments[role].layout.ndim != 0;
            return separate ? RecurrentWeights(split(arguments[recurrent::X].layout, arguments[role]))
                            : RecurrentWeights(arguments[role]);
        } else {
            return arguments[role];
        }
    }

    template <class Result>
    Result on_sequence(auto query) const {
        if constexpr (requires { m_forward->param().fwd_mode; }) {
            return query(*m_forward);
        } else {
            throw std::logic_error("a single-step operator has no flat weights");
        }
    }

    std::unique_ptr<Operator> m_operator;
    std::unique_ptr<Forward> m_forward;
};

template <class Forward, class Backward>
std::unique_ptr<AnyOperator> make_proxy(Family<Forward, Backward> /*family*/, Handle& handle,
                                        const auto& param, bool backward) {
    if (backward) return std::make_unique<Proxy<Backward, Forward>>(handle, param);
    return std::make_unique<Proxy<Forward, Forward>>(handle, param);
}

std::unique_ptr<AnyOperator> make_any(Handle& handle, const AnyParam& any, bool backward) {
    return std::visit(
        [&](const auto& param) { return make_proxy(family_of(param), handle, param, backward); }, any);
}

}  // namespace

std::unique_ptr<AnyOperator> AnyOperator::forward(Handle& handle, const AnyParam& param) {
    return make_any(handle, param, false);
}
std::unique_ptr<AnyOperator> AnyOperator::backward(Handle& handle, const AnyParam& param) {
    return make_any(handle, param, true);
}

}  // namespace rondo::harness
