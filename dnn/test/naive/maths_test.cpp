// The reference against the equations and against finite differences.
#include <cmath>
#include <numeric>

#include "common/checker.h"
#include "common/draw.h"
#include "naive/equations.h"

namespace rondo::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Naive, EveryBackend, ::testing::Values("naive"));

TEST_F(Naive, SequencesFollowTheEquations) {
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        Scenario scenario =
            draw_sequence(random, {.steps = 5, .batch = 3, .width = 10, .layers = 3}, dtype::Float64());
        scenario.with_backward = false;
        edit(scenario.param, [&](auto& param) {
            param.dropout = 0;
            if (scenario.zoneout_mask.values.empty()) param.mask_mode = param::MaskMode::NONE;
        });
        const Values expected = forward_by_the_equations(scenario);
        for (const auto& [role, actual] : run(*m_handle, scenario))
            EXPECT_LE(error_of(actual, expected.at(role)), 1e-12)
                << "seed " << seed << ", role " << int{role};
    }
}

TEST_F(Naive, ACellIsOneStepOfItsSequenceOperator) {
    const std::vector<AnyParam> cells{param::RNNCell{param::NonlineMode::TANH}, param::GRUCell{},
                                      param::GRUCell{false}, param::LSTMCell{}};
    for (size_t index = 0; index < cells.size(); ++index) {
        const Scenario cell = random_scenario(cells[index], {1, 3, 5, 4}, dtype::Float64(), m_random);
        Scenario sequence{sequence_params(4)[index], cell.inputs};
        sequence.inputs[X].shape = {1, 3, 5};
        std::vector<double>& flat = sequence.inputs[WEIGHTS].values;
        for (const Role role : {WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH})
            std::ranges::copy(cell.inputs.at(role).values, std::back_inserter(flat));
        const Values expected = forward_by_the_equations(sequence);
        for (const auto& [role, actual] : run(*m_handle, cell)) {
            if (role == HY || role == CY) {
                EXPECT_LE(error_of(actual, expected.at(role)), 1e-12);
            }
        }
    }
}

TEST_F(Naive, GatesHoldThePreActivationsRowByRow) {
    const auto tensor = [](const TensorShape& shape, const std::vector<double>& values) {
        return HostTensor(shape, dtype::Float64(), values);
    };
    Scenario scenario{param::LSTMCell{},
                      {{X, tensor({2, 1}, {1, 2})},
                       {HX, tensor({2, 1}, {10, 20})},
                       {WEIGHT_IH, tensor({4, 1}, {1, 2, 3, 4})},
                       {WEIGHT_HH, tensor({4, 1}, {1})},
                       {BIAS_HH, tensor({2, 4}, {0, 0, 0, 0, 100, 100, 100, 100})}}};
    EXPECT_EQ(run(*m_handle, scenario).at(GATES).values,
              (std::vector<double>{11, 12, 13, 14, 122, 124, 126, 128}));
}

/// The loss whose gradients backward returns.
double loss(Handle& handle, const Scenario& scenario) {
    const Values results = run(handle, scenario);
    double sum = 0;
    for (const auto& [output, gradient] : {std::pair{Y, DY}, {HY, DHY}, {CY, DCY}}) {
        if (!scenario.inputs.contains(gradient)) continue;
        sum = std::inner_product(results.at(output).values.begin(), results.at(output).values.end(),
                                 scenario.inputs.at(gradient).values.begin(), sum);
    }
    return sum;
}

/// A direction that moves every element tests every element's gradient at once.
void expect_finite_differences(Handle& handle, const Scenario& scenario, Random& random) {
    constexpr double kStep = 1e-7;
    const Values results = run(handle, scenario);
    for (const auto& [input, output] : {std::pair{X, DX},
                                        {HX, DHX},
                                        {CX, DCX},
                                        {WEIGHTS, DWEIGHTS},
                                        {WEIGHT_IH, DWEIGHT_IH},
                                        {WEIGHT_HH, DWEIGHT_HH},
                                        {BIAS_IH, DBIAS_IH},
                                        {BIAS_HH, DBIAS_HH}}) {
        if (!results.contains(output) || !scenario.inputs.contains(input)) continue;
        const std::vector<double>& gradient = results.at(output).values;
        const std::vector<double> direction =
            HostTensor::uniform({gradient.size()}, dtype::Float64(), 1, random).values;
        const auto loss_at = [&](double distance) {
            Scenario moved = scenario;
            moved.with_backward = false;
            moved.unwanted.clear();
            for (size_t i = 0; i < direction.size(); ++i)
                moved.inputs[input].values[i] += distance * direction[i];
            return loss(handle, moved);
        };
        const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
        const double size =
            std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 1.0));
        EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0), slope,
                    1e-6 * size)
            << "role " << int{output};
    }
}

TEST_F(Naive, GradientsMatchFiniteDifferences) {
    for (int seed = 0; seed < 1200; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Random random(seed);
        const auto draw = seed % 6 == 0 ? draw_single_step : draw_sequence;
        const Scenario scenario =
            draw(random, {.steps = 4, .batch = 3, .width = 9, .layers = 3}, dtype::Float64(), false);
        if (scenario.with_backward) expect_finite_differences(*m_handle, scenario, random);
    }
}

}  // namespace
}  // namespace rondo::test
