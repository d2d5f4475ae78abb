// Sizes that reach each way in which the phased kernel divides a step.
#include "common/checker.h"
#include "common/draw.h"

namespace rondo::test {
namespace {

void check_phased(Handle& handle, int count, DrawLimits limits) {
    Checker checker(handle);
    check_draws(checker, count, limits, 77 * limits.width);
    EXPECT_EQ(checker.runs("phased"), count);
}

TEST_F(Cuda, PhasedRunsNarrowLayers) {
    check_phased(*m_handle, 120, {.steps = 12, .batch = 40, .width = 150, .layers = 2});
}
TEST_F(Cuda, PhasedRunsWideBatches) {
    check_phased(*m_handle, 32, {.steps = 6, .batch = 1200, .width = 72, .layers = 1});
}
TEST_F(Cuda, PhasedRunsMiddlingLayers) {
    check_phased(*m_handle, 40, {.steps = 6, .batch = 70, .width = 520, .layers = 1});
}
TEST_F(Cuda, PhasedRunsWideLayers) {
    check_phased(*m_handle, 16, {.steps = 6, .batch = 20, .width = 1100, .layers = 1});
}

void check_format(Handle& handle, const AnyParam& param, Sizes sizes, NumberFormat format, Random& random) {
    Scenario scenario = random_scenario(param, sizes, format, random);
    scenario.unwanted = {DWEIGHTS};
    Checker checker(handle);
    checker.check(scenario);
    EXPECT_EQ(checker.runs("phased"), 1);
}

TEST_F(Cuda, PhasedStreamsFloat32WeightsThatDoNotFit) {
    check_format(*m_handle, param::LSTM{.hidden_size = 1790}, {5, 11, 8}, {dtype::Float32()}, m_random);
}
TEST_F(Cuda, PhasedStreamsFloat16WeightsThatDoNotFit) {
    check_format(*m_handle, param::GRU{.hidden_size = 2700}, {5, 3, 8}, {dtype::Float16()}, m_random);
}

TEST_F(Cuda, PhasedRunsLayerNormLstmWithSeveralUnitsAThread) {
    for (const NumberFormat format : kFastFormats) {
        const size_t steps = format.dtype == dtype::Float32() && !format.tf32 ? 6 : 2;
        check_format(*m_handle, param::LayerNormLSTM{.hidden_size = 512}, {steps, 64, 16}, format, m_random);
        check_format(*m_handle, param::LayerNormLSTM{.hidden_size = 700, .proj_size = 300}, {2, 9, 16},
                     format, m_random);
    }
}

}  // namespace
}  // namespace rondo::test
