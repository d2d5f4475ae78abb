// The flat, separate and prepared forms of the weights.
#include <algorithm>
#include <cmath>

#include "common/checker.h"

namespace rondo::test {
namespace {

TEST_P(EveryBackend, TheReservesSizeIsThatOfItsDeducedLayout) {
    const auto gru = m_handle->create_operator<GRU>();
    gru->param() = {.num_layers = 2, .hidden_size = 3};
    const TensorLayout x({7, 2, 5}, dtype::Float32());
    TensorLayout y, hy, reserve;
    gru->deduce_layout(x, {}, gru->deduce_weight_layout(x), y, hy, reserve);
    EXPECT_GT(reserve.span().dist_byte(), 0U);
    EXPECT_EQ(gru->get_reserve_size_in_bytes(x), reserve.span().dist_byte());
}

TEST_P(EveryBackend, FlatWeightsHaveMegDnnsLabelAndOrder) {
    const auto lstm = m_handle->create_operator<LSTM>();
    lstm->param() = {.num_layers = 2, .bidirectional = true, .hidden_size = 3};
    const TensorLayout x({7, 2, 5}, dtype::Float32());
    const TensorLayout flat = lstm->deduce_weight_layout(x);
    EXPECT_TRUE(flat.eq_shape({12, 2 * (5 + 3) + 2 * 3 * 3 + 2 * 2 * 2}));

    std::vector<float> memory(flat.total_nr_elems());
    const std::vector<LayerWeights> layers = lstm->split_weights(x, {memory.data(), flat});
    const auto offset = [&](const TensorND& part) { return part.ptr<float>() - memory.data(); };
    ASSERT_EQ(layers.size(), 4U);
    EXPECT_EQ(offset(layers[0].weight_hh), 60);
    EXPECT_EQ(offset(layers[0].bias_ih), 96);
    EXPECT_EQ(offset(layers[0].bias_hh), 108);
    EXPECT_EQ(offset(layers[1].weight_ih), 120);
    EXPECT_TRUE(layers[2].weight_ih.layout.eq_shape({12, 6}));
}

/// Rewrites each weight's gate blocks so that block i is Rondo's gate `gates[i]`.
std::vector<double> reordered(const Scenario& scenario, const std::vector<size_t>& gates,
                              const std::vector<size_t>& peepholes) {
    std::vector<double> values = scenario.inputs.at(WEIGHTS).values;
    const auto reorder = [](const TensorND& weight, const std::vector<size_t>& order) {
        const std::vector<double> before(weight.ptr<double>(),
                                         weight.ptr<double>() + weight.layout.total_nr_elems());
        const size_t block = before.size() / order.size();
        for (size_t index = 0; index < before.size(); ++index)
            weight.ptr<double>()[index] = before[order[index / block] * block + index % block];
    };
    const auto naive = Handle::make_naive();
    for (const LayerWeights& layer :
         AnyOperator::forward(*naive, scenario.param)
             ->split(scenario.inputs.at(X).layout(), {values.data(), scenario.inputs.at(WEIGHTS).layout()})) {
        for (const TensorND* weight : {&layer.weight_ih, &layer.weight_hh, &layer.bias_ih, &layer.bias_hh,
                                       &layer.gamma_x, &layer.gamma_h}) {
            if (weight->layout.ndim != 0) reorder(*weight, gates);
        }
        if (layer.peephole.layout.ndim != 0) reorder(layer.peephole, peepholes);
    }
    return values;
}

template <class Operator>
void expect_order(Handle& handle, typename Operator::Param param, GateOrder order,
                  const std::vector<size_t>& gates, const std::vector<size_t>& peepholes) {
    Random random(1);
    param.fwd_mode = param::FwdMode::INFERENCE;
    const Scenario scenario = random_scenario(param, {3, 2, 5}, dtype::Float64(), random);
    PlacedScenario placed(handle, scenario);
    const auto op = handle.create_operator<Operator>();
    op->param() = param;
    const TensorLayout& x = placed.arguments[X].layout;
    const Tensor storage = make_bytes(handle, op->get_prepared_size_in_bytes(x));
    Tensor& weights = placed.tensors.at(WEIGHTS);
    weights.write(reordered(scenario, gates, peepholes));
    const auto prepared = op->prepare_weights(x, weights.view(), storage.workspace(), order);
    weights.write(
        HostTensor(weights.layout(), dtype::Float64(), {0}).values);  // the snapshot must not notice
    placed.arguments[WEIGHTS] = {};
    placed.arguments.extras.prepared = prepared.get();
    expect_close(placed.run_all(), reference_results(scenario), 1e-12);
    EXPECT_TRUE(storage.guards_intact());
}

TEST_P(EveryBackend, PreparingTakesOtherGateOrders) {
    expect_order<LSTM>(*m_handle, {.num_layers = 2, .hidden_size = 6, .proj_size = 3, .peephole = true},
                       GateOrder::ONNX, {0, 3, 1, 2}, {0, 2, 1});
    expect_order<LayerNormLSTM>(*m_handle, {.hidden_size = 9}, GateOrder::HASTE, {0, 2, 1, 3}, {});
    expect_order<GRU>(*m_handle, {.bidirectional = true, .hidden_size = 8}, GateOrder::ONNX, {1, 0, 2}, {});
    expect_order<GRU>(*m_handle, {.hidden_size = 5}, GateOrder::HASTE, {1, 0, 2}, {});
}

TEST_P(EveryBackend, WeightsMayChangeBetweenCalls) {
    Scenario scenario = random_scenario(param::GRU{.hidden_size = 13}, {4, 3, 6}, dtype::Float32(), m_random);
    PlacedScenario placed(*m_handle, scenario);
    placed.run_all();
    scenario.inputs[WEIGHTS] =
        HostTensor::uniform(scenario.inputs[WEIGHTS].shape, dtype::Float32(), 0.3, m_random);
    placed.tensors.at(WEIGHTS).write(scenario.inputs[WEIGHTS].values);
    placed.run(placed.forward);
    placed.run(placed.backward);
    expect_close(placed.results(), reference_results(scenario), 1e-5);
}

/// Freezes weight_ih, and perhaps weight_hh. The biases must still get their gradients.
void expect_frozen_weights_skipped(Handle& handle, Sizes sizes, bool freezes_both, Random& random) {
    const param::GRU param{.hidden_size = 8};
    const Scenario scenario = random_scenario(param, sizes, dtype::Float32(), random);
    PlacedScenario placed(handle, scenario);
    placed.plan(placed.forward);
    placed.run(placed.forward);
    placed.plan(placed.backward);
    const Arguments& given = placed.arguments;
    std::vector<LayerWeights> gradients = placed.forward.op->split(given[X].layout, given[DWEIGHTS]);
    gradients[0].weight_ih = {};
    if (freezes_both) gradients[0].weight_hh = {};
    const auto backward = handle.create_operator<GRUBackward>();
    backward->param() = param;
    backward->exec(given[X], {}, {}, given[DY], given[DHY], given[WEIGHTS], given[RESERVE], {}, {}, gradients,
                   placed.backward.workspace.workspace());

    const std::vector<double> actual = placed.results().at(DWEIGHTS).values;
    const std::vector<double> expected = reference_results(scenario).at(DWEIGHTS).values;
    const size_t frozen = 24 * (sizes.input + (freezes_both ? 8 : 0));
    EXPECT_TRUE(
        std::ranges::all_of(std::span(actual).first(frozen), [](double value) { return std::isnan(value); }));
    EXPECT_LE(relative_error(std::span(actual).subspan(frozen), std::span(expected).subspan(frozen)), 1e-5);
}

TEST_P(EveryBackend, AFrozenWeightNeedsNoGradientTensor) {
    expect_frozen_weights_skipped(*m_handle, {4, 3, 8}, false, m_random);
    expect_frozen_weights_skipped(*m_handle, {4, 900, 5}, true, m_random);
}

}  // namespace
}  // namespace rondo::test
