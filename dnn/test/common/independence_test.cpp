// How a caller cuts, stores and schedules its work must not change the results.
#include <thread>

#include "common/checker.h"

namespace rondo::test {
namespace {

const double kSame = accuracy_bound(dtype::Float32());

/// The second half of the steps, started from the final states of the first half.
Values run_in_halves(Handle& handle, const Scenario& whole) {
    const size_t half = whole.inputs.at(X).shape[0] / 2;
    Scenario part = whole;
    part.inputs[X] = slice(whole.inputs.at(X), 0, 0, half);
    const Values first = run(handle, part);
    part.inputs[X] = slice(whole.inputs.at(X), 0, half, half);
    part.inputs[HX] = first.at(HY);
    part.inputs[CX] = first.at(CY);
    return run(handle, part);
}

TEST_P(EveryBackend, AHundredThousandStepsMatchTwoHalves) {
    constexpr size_t kSteps = 100000;
    const bool is_gpu = GetParam() == "cuda";
    const Scenario scenario = random_scenario(
        inferring(param::LSTM{.num_layers = is_gpu ? 3U : 2U, .hidden_size = is_gpu ? 128U : 4U}),
        {kSteps, 2, 4}, dtype::Float32(), m_random);
    Values whole = run(*m_handle, scenario);
    whole[Y] = slice(whole[Y], 0, kSteps / 2, kSteps / 2);
    expect_close(whole, run_in_halves(*m_handle, scenario), kSame);
}

TEST_P(EveryBackend, AHundredThousandStepsHaveTheirGradients) {
    const Scenario scenario =
        random_scenario(param::GRU{.hidden_size = 3}, {100000, 1, 2}, dtype::Float32(), m_random);
    expect_close(run(*m_handle, scenario), reference_results(scenario), kSame);
}

TEST_P(EveryBackend, ARowDoesNotDependOnTheBatchSize) {
    constexpr size_t kHalf = 50;
    const bool is_gpu = GetParam() == "cuda";
    const Scenario scenario =
        random_scenario(inferring(param::GRU{.hidden_size = is_gpu ? 512U : 64U}),
                        {is_gpu ? 100U : 10U, 2 * kHalf, 22}, dtype::Float32(), m_random);
    const Values whole = run(*m_handle, scenario);
    for (const size_t first : {size_t{0}, kHalf}) {
        Scenario half = scenario;
        for (const Role role : {X, HX}) half.inputs[role] = slice(half.inputs[role], 1, first, kHalf);
        EXPECT_LE(error_of(slice(whole.at(Y), 1, first, kHalf), run(*m_handle, half).at(Y)), kSame);
    }
}

TEST_P(EveryBackend, BatchFirstDataMatchesTimeFirstData) {
    for (const size_t batch : {2, 3}) {
        Scenario scenario =
            random_scenario(param::LSTM{.hidden_size = 3}, {3, batch, 3}, dtype::Float32(), m_random);
        scenario.placement.batch_first = true;
        Checker(*m_handle).check(scenario);
    }
}

TEST_P(EveryBackend, ReverseIsTheSecondHalfOfBidirectional) {
    constexpr size_t kHidden = 5;
    Scenario both = random_scenario(inferring(param::GRU{.bidirectional = true, .hidden_size = kHidden}),
                                    {7, 3, 9}, dtype::Float32(), m_random);
    both.lengths = {{3}, dtype::Int32(), {7, 4, 1}};
    Scenario reverse = both;
    reverse.param = inferring(param::GRU{.hidden_size = kHidden, .reverse = true});
    reverse.inputs[HX] = slice(both.inputs[HX], 0, 1, 1);
    HostTensor& weights = reverse.inputs[WEIGHTS];
    weights.shape = {weights.values.size()};
    weights = slice(weights, 0, weights.values.size() / 2, weights.values.size() / 2);
    const HostTensor expected = slice(reference_results(both).at(Y), 2, kHidden, kHidden);
    Checker(*m_handle).inspect(
        reverse, [&](const Values& results) { EXPECT_LE(error_of(results.at(Y), expected), kSame); });
}

TEST_P(EveryBackend, TheFirstCallAdvancesAStateInPlaceByOneStep) {
    Scenario scenario = random_scenario(param::LSTMCell{}, {1, 1, 128, 128}, dtype::Float32(), m_random);
    scenario.with_backward = false;
    for (const Role role : {DHY, DCY}) scenario.inputs.erase(role);
    scenario.unwanted = {GATES};
    scenario.placement.in_place = true;
    Checker(*m_handle).check(scenario);
}

TEST_P(EveryBackend, EightThreadsThatShareWeightsGetTheBitsOfOne) {
    for (const bool prepared : {false, true}) {
        Scenario scenario = random_scenario(inferring(param::LSTM{.hidden_size = 256}), {32, 1, 16},
                                            dtype::Float32(), m_random);
        scenario.placement.prepared = prepared;
        PlacedScenario serial(*m_handle, scenario);
        const Values expected = serial.run_all();
        scenario.placement.prepared = false;
        std::vector<std::jthread> threads(8);
        for (std::jthread& thread : threads) {
            thread = std::jthread([&] {
                const OwnHandle own(GetParam());
                PlacedScenario placed(*own.handle, scenario);
                placed.arguments[WEIGHTS] = serial.arguments[WEIGHTS];
                placed.arguments.extras.prepared = serial.arguments.extras.prepared;
                expect_same_bits(placed.run_all(), expected);
            });
        }
    }
}

}  // namespace
}  // namespace rondo::test
