// The fused algorithm at sizes that reach each way to share, pack, hoist and look ahead.
#include <algorithm>
#include <cmath>

#include "common/checker.h"
#include "common/draw.h"

namespace rondo::test {
namespace {

void check_draws(int count, DrawLimits limits) {
    limits.common_options_only = true;
    const std::vector<std::string> sets = Handle::cpu_instruction_sets();
    for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Random random(seed);
        const auto handle = Handle::make_cpu(
            {.threads = 1 + static_cast<int>(random() % 6), .instruction_set = sets[seed % sets.size()]});
        Checker checker(*handle);
        checker.in_chunks(seed % 5 == 0).check(draw_sequence(random, limits, kFastFormats[seed % 4].dtype));
        EXPECT_EQ(checker.runs("fused"), 1);
    }
}

TEST(CpuFused, FewRowsOfWideLayersMatchTheReference) {
    check_draws(72, {.steps = 14, .batch = 3, .width = 280, .layers = 1});
}

TEST(CpuFused, LongSequencesMatchTheReference) {
    check_draws(24, {.steps = 260, .batch = 4, .width = 48, .layers = 2});
}

TEST(CpuFused, WideBatchesMatchTheReference) {
    check_draws(24, {.steps = 5, .batch = 220, .width = 80, .layers = 2});
}

/// What only the forward pass fuses: a reset before the product, peepholes, clips and other activations.
void check_rare_draws(int count, DrawLimits limits) {
    const std::vector<std::string> sets = Handle::cpu_instruction_sets();
    Random random(1);
    for (int checked = 0; checked < count && !::testing::Test::HasFailure();) {
        const Scenario scenario = draw_sequence(random, limits, kFastFormats[checked % 4].dtype);
        const auto* gru = std::get_if<param::GRU>(&scenario.param);
        const auto* lstm = std::get_if<param::LSTM>(&scenario.param);
        if (!(gru != nullptr && !gru->linear_before_reset) &&
            !(lstm != nullptr && lstm->peephole && lstm->proj_size == 0)) {
            continue;
        }
        SCOPED_TRACE("draw " + std::to_string(checked));
        const auto handle =
            Handle::make_cpu({.threads = 1 + checked % 5, .instruction_set = sets[checked % sets.size()]});
        Checker checker(*handle);
        checker.in_chunks(++checked % 7 == 0).check(scenario);
        EXPECT_EQ(checker.runs("fused"), 1);
    }
}

TEST(CpuFused, RareFormsMatchTheReference) {
    check_rare_draws(30, {.steps = 12, .batch = 3, .width = 280, .layers = 1});
    check_rare_draws(12, {.steps = 200, .batch = 3, .width = 48, .layers = 2});
    check_rare_draws(12, {.steps = 4, .batch = 200, .width = 80, .layers = 2});
}

TEST_F(Cpu, FusedIsTheDefaultForEveryCellOfOnnx) {
    for (const AnyParam& param : std::vector<AnyParam>{
             param::GRU{.linear_before_reset = false}, param::LSTM{.peephole = true, .clip = 3},
             param::RNN{.activation = {param::ActivationKind::SOFTSIGN}}}) {
        PlacedScenario placed(*m_handle,
                              random_scenario(inferring(param), {3, 2, 5}, dtype::Float32(), m_random));
        placed.run_all();
        EXPECT_STREQ(placed.forward.op->base().last_algorithm(), "fused");
    }
}

TEST_F(Cpu, ProductsDeeperThanOneSlabMatchTheReference) {
    Checker(*m_handle).check(
        random_scenario(param::GRU{.hidden_size = 530}, {2, 27, 601}, dtype::Float32(), m_random));
}

TEST_F(Cpu, FusedIsTheDefaultForTheUsualCells) {
    for (const AnyParam& param :
         std::vector<AnyParam>{param::RNN{}, param::GRU{}, param::LSTM{}, param::LSTMCell{}}) {
        PlacedScenario placed(*m_handle, random_scenario(param, {3, 2, 5, 9}, dtype::Float32(), m_random));
        placed.run_all();
        EXPECT_STREQ(placed.forward.op->base().last_algorithm(), "fused");
        EXPECT_STREQ(placed.backward.op->base().last_algorithm(), "fused");
    }
}

TEST(CpuFused, EitherBackwardFollowsEitherForward) {
    Random random(1);
    for (const std::string& set : Handle::cpu_instruction_sets()) {
        const auto handle = Handle::make_cpu({.instruction_set = set});
        for (const AnyParam& param :
             std::vector<AnyParam>{param::GRU{.num_layers = 2, .hidden_size = 19},
                                   param::LSTM{.bidirectional = true, .hidden_size = 35}}) {
            const Scenario scenario = random_scenario(param, {5, 3, 7}, dtype::Float32(), random);
            for (const auto& [first, second] : {std::pair{"fused", "stepwise"}, {"stepwise", "fused"}}) {
                PlacedScenario placed(*handle, scenario);
                placed.plan(placed.forward, {first});
                placed.plan(placed.backward, {second});
                placed.run(placed.forward);
                placed.run(placed.backward);
                expect_close(placed.results(), reference_results(scenario), 1e-5);
            }
        }
    }
}

TEST(CpuFused, ActivationsKeepTheirRelativeAccuracyFromTinyToSaturated) {
    std::vector<double> inputs{0, INFINITY, -INFINITY};
    for (int step = 0; step < 2547; ++step) {
        const double size = 1e-20 * std::pow(1.02, step);  // up to 80
        inputs.insert(inputs.end(), {size, -size});
    }
    const HostTensor x({1, inputs.size(), 1}, dtype::Float32(), inputs);
    for (const std::string& set : Handle::cpu_instruction_sets()) {
        using enum param::ActivationKind;
        for (const param::Activation activation :
             {param::Activation{TANH}, {SIGMOID}, {ELU, 1}, {SOFTPLUS}}) {
            const Scenario scenario{
                inferring(param::RNN{.bias = false, .hidden_size = 1, .activation = activation}),
                {{X, x}, {WEIGHTS, {{2}, dtype::Float32(), {1, 0}}}}};
            const HostTensor actual =
                run(*Handle::make_cpu({.instruction_set = set}), scenario, {"fused"}).at(Y);
            const HostTensor expected = reference_results(scenario).at(Y);
            for (size_t i = 0; i < inputs.size(); ++i) {
                if (actual.values[i] == expected.values[i]) continue;  // perhaps both infinite
                ASSERT_NEAR(actual.values[i], expected.values[i], 5e-7 * std::fabs(expected.values[i]))
                    << inputs[i];
            }
        }
    }
}

}  // namespace
}  // namespace rondo::test
