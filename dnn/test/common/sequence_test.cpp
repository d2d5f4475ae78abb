// What lengths, resets, empty inputs and NaN mean, stated without the reference.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/checker.h"

namespace rondo::test {
namespace {

constexpr double kSame = 1e-5;

bool all_zero(const HostTensor& tensor) {
    return std::ranges::count(tensor.values, 0.0) == std::ssize(tensor.values);
}

/// Steps [first, first + steps) of one row, as a scenario of its own.
Scenario part_of(Scenario scenario, size_t row, size_t first, size_t steps) {
    for (auto& [role, tensor] : scenario.inputs) {
        if (role != WEIGHTS) tensor = slice(tensor, 1, row, 1);
        if (role == X || role == DY) tensor = slice(tensor, 0, first, steps);
    }
    scenario.lengths = scenario.resets = {};
    return scenario;
}

HostTensor steps_of(const HostTensor& sequence, size_t row, size_t first, size_t steps) {
    return slice(slice(sequence, 1, row, 1), 0, first, steps);
}

/// The padding of x and dy holds NaN.
void expect_rows_to_match_themselves_alone(Handle& handle, Scenario scenario,
                                           const std::vector<double>& lengths) {
    const size_t steps = scenario.inputs[X].shape[0];
    scenario.lengths = {{lengths.size()}, dtype::Int32(), lengths};
    for (const Role role : {X, DY}) {
        HostTensor& tensor = scenario.inputs[role];
        for (size_t index = 0; index < tensor.values.size(); ++index) {
            const size_t line = index / tensor.shape[2];
            if (line / lengths.size() >= static_cast<size_t>(lengths[line % lengths.size()]))
                tensor.values[index] = NAN;
        }
    }
    Checker(handle).inspect(scenario, [&](const Values& batch) {
        HostTensor summed(batch.at(DWEIGHTS).shape, dtype::Float64(), {0});
        for (size_t row = 0; row < lengths.size(); ++row) {
            const auto length = static_cast<size_t>(lengths[row]);
            for (const auto& [role, alone] : reference_results(part_of(scenario, row, 0, length))) {
                if (role == DWEIGHTS) {
                    std::ranges::transform(summed.values, alone.values, summed.values.begin(), std::plus<>());
                } else if (role == Y || role == DX) {
                    EXPECT_LE(error_of(steps_of(batch.at(role), row, 0, length), alone), kSame);
                    EXPECT_TRUE(all_zero(steps_of(batch.at(role), row, length, steps - length)));
                } else {
                    EXPECT_LE(error_of(slice(batch.at(role), 1, row, 1), alone), kSame);
                }
            }
        }
        EXPECT_LE(error_of(batch.at(DWEIGHTS), summed), kSame);
    });
}

TEST_P(EveryBackend, EachRowMatchesItselfAloneWhateverThePaddingHolds) {
    for (const AnyParam& param : sequence_params(17, 2, true))
        expect_rows_to_match_themselves_alone(
            *m_handle, random_scenario(param, {4, 5, 8}, dtype::Float32(), m_random), {2, 4, 0, 1, 3});
}

TEST_P(EveryBackend, LengthsMayBeUnsortedShortOrZero) {
    const auto expect = [&](size_t steps, uint32_t hidden, const std::vector<double>& lengths) {
        const param::LSTM param{.bidirectional = true, .hidden_size = hidden};
        expect_rows_to_match_themselves_alone(
            *m_handle, random_scenario(param, {steps, lengths.size(), 8}, dtype::Float32(), m_random),
            lengths);
    };
    expect(64, 8, {12, 32, 4, 52, 8, 64, 20, 36, 48, 40, 24, 60, 44, 16, 28, 56});
    expect(4, 8, {2, 1});
    expect(3, 8, {3, 0, 1});
    expect(3, 8, {0, 0, 0});
    expect(5, 4, {4, 5, 4, 1, 1, 1, 1, 1});
}

TEST_P(EveryBackend, AResetMakesTwoSeparateRunsInBothDirections) {
    for (const AnyParam& param : sequence_params(16, 1, true)) {
        Scenario scenario = random_scenario(param, {5, 2, 9}, dtype::Float32(), m_random);
        for (const Role role : {HX, CX, DHY, DCY}) scenario.inputs.erase(role);
        scenario.resets = {{5, 2}, dtype::Bool(), {0, 0, 0, 0, 0, 0, 1, 0, 0, 0}};
        Checker(*m_handle).inspect(scenario, [&](const Values& whole) {
            for (const auto& [row, first, steps] : {std::array<size_t, 3>{0, 0, 3}, {0, 3, 2}, {1, 0, 5}}) {
                const Values part = reference_results(part_of(scenario, row, first, steps));
                for (const Role role : {Y, DX})
                    EXPECT_LE(error_of(steps_of(whole.at(role), row, first, steps), part.at(role)), kSame);
            }
        });
    }
}

TEST_P(EveryBackend, NoStepsPassTheStatesThrough) {
    for (const Sizes sizes : {Sizes{0, 2, 3}, Sizes{3, 0, 3}}) {
        const Scenario scenario = random_scenario(param::LSTM{.num_layers = 2, .hidden_size = 4}, sizes,
                                                  dtype::Float16(), m_random);
        Checker(*m_handle).inspect(scenario, [&](const Values& results) {
            for (const auto& [output, input] : {std::pair{HY, HX}, {CY, CX}, {DHX, DHY}, {DCX, DCY}})
                EXPECT_EQ(results.at(output).values, scenario.inputs.at(input).values);
            EXPECT_TRUE(results.at(Y).values.empty());
            EXPECT_TRUE(all_zero(results.at(DWEIGHTS)));
        });
    }
}

TEST_P(EveryBackend, ANaNStaysInItsRow) {
    for (const DType dtype : {DType(dtype::BFloat16()), DType(dtype::Float32())}) {
        for (const AnyParam& param : sequence_params(33)) {
            Scenario scenario = random_scenario(param, {3, 4, 33}, dtype, m_random);
            std::vector<Values> clean;
            Checker(*m_handle).inspect(scenario, [&](const Values& results) { clean.push_back(results); });
            scenario.inputs[X].values[2 * 33 + 5] = NAN;
            size_t next = 0;
            Checker(*m_handle).inspect(scenario, [&](const Values& results) {
                for (const Role role : {Y, DX}) {
                    for (const size_t row : {0, 1, 3})
                        EXPECT_EQ(slice(results.at(role), 1, row, 1).values,
                                  slice(clean[next].at(role), 1, row, 1).values);
                }
                EXPECT_TRUE(std::ranges::all_of(slice(results.at(Y), 1, 2, 1).values,
                                                [](double value) { return std::isnan(value); }));
                ++next;
            });
        }
    }
}

TEST_P(EveryBackend, Float32StatesStreamWithoutRounding) {
    Scenario scenario =
        random_scenario(inferring(param::LSTM{.hidden_size = 24}), {1, 3, 8}, dtype::BFloat16(), m_random);
    scenario.inputs[CX] = HostTensor::uniform({1, 3, 24}, dtype::Float32(), 1000, m_random);
    scenario.lengths = {{3}, dtype::Int32(), {0, 0, 0}};
    scenario.placement.in_place = true;
    Checker(*m_handle).inspect(scenario, [&](const Values& results) {
        EXPECT_EQ(results.at(CY).values, scenario.inputs[CX].values);
    });
}

TEST_P(EveryBackend, ClipBoundsWhatEntersTheGates) {
    for (const auto& [clip, expected] : {std::pair{INFINITY, 0.761541}, {0.5F, 0.174270}}) {
        const DType dtype = dtype::Float32();
        const Scenario scenario{
            inferring(param::LSTM{.bias = false, .hidden_size = 1, .clip = clip}),
            {{X, {{1, 1, 1}, dtype, {10}}}, {WEIGHTS, {{8}, dtype, {1, 1, 1, 1, 0, 0, 0, 0}}}}};
        Checker(*m_handle).inspect(
            scenario, [&](const Values& results) { EXPECT_NEAR(results.at(Y).values[0], expected, 1e-6); });
    }
}

TEST_P(EveryBackend, NormsOfZeroVarianceStayFinite) {
    Scenario scenario =
        random_scenario(param::LayerNormLSTM{.hidden_size = 16}, {1, 2, 3}, dtype::Float32(), m_random);
    scenario.inputs[X] = {{1, 2, 3}, dtype::Float32(), {0}};
    scenario.inputs.erase(HX);
    Checker(*m_handle).check(scenario);
}

// LayerNormLSTM is chaotic, so a long run is checked one step at a time from the backend's own states.
// Row r is the same sequence cut after r steps.
TEST_P(EveryBackend, EachStepOfALongLayerNormLstmIsAccurate) {
    constexpr size_t kSteps = 100, kRows = kSteps + 1, kInput = 12;
    Scenario run = random_scenario(inferring(param::LayerNormLSTM{.hidden_size = 40}),
                                   {kSteps, kRows, kInput}, dtype::Float32(), m_random);
    Scenario next_step = run;
    run.inputs.erase(HX);
    run.inputs.erase(CX);
    run.lengths = {{kRows}, dtype::Int32(), {0}};
    std::iota(run.lengths.values.begin(), run.lengths.values.end(), 0);
    next_step.inputs[X] = slice(run.inputs[X], 1, 0, 1);
    for (size_t index = 0; index < kSteps * kRows * kInput; ++index) {
        run.inputs[X].values[index] =
            next_step.inputs[X].values[index / (kRows * kInput) * kInput + index % kInput];
    }
    next_step.inputs[X].shape = {1, kSteps, kInput};
    Checker(*m_handle).inspect(run, [&](const Values& states) {
        next_step.inputs[HX] = slice(states.at(HY), 1, 0, kSteps);
        next_step.inputs[CX] = slice(states.at(CY), 1, 0, kSteps);
        const Values expected = reference_results(next_step);
        for (const Role role : {HY, CY})
            EXPECT_LE(error_of(slice(states.at(role), 1, 1, kSteps), expected.at(role)), kSame);
    });
}

TEST_P(EveryBackend, BackwardRepeatsItsBitsAndLeavesTheReserve) {
    PlacedScenario placed(
        *m_handle,
        random_scenario(
            param::LSTM{.num_layers = 3, .bidirectional = true, .hidden_size = 48, .dropout = 0.1F},
            {20, 32, 48}, dtype::Float32(), m_random));
    const Values first = placed.run_all();
    for (int repeat = 0; repeat < 3; ++repeat) {
        placed.run(placed.backward);
        for (const auto& [role, again] : placed.results()) EXPECT_EQ(again.values, first.at(role).values);
    }
}

}  // namespace
}  // namespace rondo::test
