// Sizes that reach each way in which the persistent kernels divide their work.
#include <cmath>

#include "common/checker.h"
#include "common/draw.h"
#include "cuda/hopper_test.h"

namespace rondo::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Cuda, EveryBackend, ::testing::Values("cuda"));

void check_sweep(Handle& handle, const std::string& algorithm, int count, int least_runs, DrawLimits limits) {
    limits.common_options_only = true;
    Checker checker(handle);
    check_draws(checker, count, limits, 1000 * limits.width);
    EXPECT_GE(checker.runs(algorithm), least_runs);
}

TEST_F(Cuda, ResidentRunsNarrowLayers) {
    check_sweep(*m_handle, "resident", 160, 160, {.steps = 12, .batch = 40, .width = 140, .layers = 4});
}
TEST_F(Cuda, ResidentRunsWideBatches) {
    check_sweep(*m_handle, "resident", 32, 32, {.steps = 5, .batch = 2500, .width = 72, .layers = 2});
}
TEST_F(Cuda, ResidentRunsMiddlingLayers) {
    check_sweep(*m_handle, "resident", 48, 48, {.steps = 6, .batch = 100, .width = 512, .layers = 1});
}
TEST_F(Cuda, ResidentRunsWideLayers) {
    check_sweep(*m_handle, "resident", 20, 8, {.steps = 7, .batch = 24, .width = 1300, .layers = 1});
}

TEST_F(Cuda, SoloRunsTheSmallestLayers) {
    check_sweep(*m_handle, "solo", 200, 25, {.steps = 11, .batch = 24, .width = 100, .layers = 2});
}

TEST_F(CudaOnHopper, CompactRunsSmallLayers) {
    check_sweep(*m_handle, "compact", 160, 50, {.steps = 23, .batch = 24, .width = 128, .layers = 3});
}

// Enough steps to lap the rings between layers, and enough rows for several blocks on each multiprocessor.
TEST_F(CudaOnHopper, CompactChainsTheLayersOfAStack) {
    Checker checker(*m_handle);
    int scenarios = 0;
    for (const NumberFormat format : kFastFormats) {
        const auto check = [&](auto param, Sizes sizes) {
            checker.only("compact").in_chunks(++scenarios % 2 == 0);
            Scenario scenario = random_scenario(param, sizes, format, m_random);
            std::vector<double> lengths(sizes.batch);
            for (double& length : lengths) length = static_cast<double>(m_random() % (sizes.steps + 1));
            if (scenarios % 3 == 0) scenario.lengths = {{sizes.batch}, dtype::Int32(), lengths};
            checker.check(scenario);
        };
        check(param::LSTM{.num_layers = 5, .hidden_size = 19}, {61, 5, 45});
        check(param::LSTM{.num_layers = 2, .hidden_size = 64, .reverse = true}, {38, 3, 7});
        check(param::GRU{.num_layers = 3, .hidden_size = 41}, {35, 9, 41});
        check(param::GRU{.num_layers = 3, .hidden_size = 10}, {19, 1301, 12});
        check(param::RNN{.num_layers = 4, .hidden_size = 99}, {21, 330, 16});
    }
    EXPECT_EQ(checker.runs("compact"), scenarios);
}

TEST_F(CudaOnHopper, NarrowRunsSmallLayers) {
    check_sweep(*m_handle, "narrow", 100, 90, {.steps = 9, .batch = 24, .width = 190, .layers = 3});
}
TEST_F(CudaOnHopper, NarrowRunsTheLargestLayersThatFit) {
    check_sweep(*m_handle, "narrow", 40, 25, {.steps = 6, .batch = 5, .width = 512, .layers = 1});
}
TEST_F(CudaOnHopper, TiledKeepsTheWeightsOfMiddlingLayers) {
    check_sweep(*m_handle, "tiled", 12, 12, {.steps = 4, .batch = 1500, .width = 300, .layers = 1});
}
TEST_F(CudaOnHopper, TiledStreamsTheWeightsOfWideLayers) {
    check_sweep(*m_handle, "tiled", 4, 4, {.steps = 3, .batch = 500, .width = 1100, .layers = 1});
}

// Weights too large to keep, and so few rows that each tile has a block of its own.
TEST_F(CudaOnHopper, TiledPairsTheRowsThatShareStreamedWeights) {
    Checker checker(*m_handle);
    for (const NumberFormat format : kFastFormats)
        checker.only("tiled").check(
            random_scenario(param::LSTM{.hidden_size = 1100}, {3, 70, 16}, format, m_random));
    EXPECT_EQ(checker.runs("tiled"), std::ssize(kFastFormats));
}

TEST_F(CudaOnHopper, TiledSkipsThePaddingOfSortedRows) {
    constexpr size_t kSteps = 9, kBatch = 700;
    for (const NumberFormat format : kFastFormats) {
        param::LSTM param{.bidirectional = true, .hidden_size = 72};
        Scenario scenario = random_scenario(param, {kSteps, kBatch, 70}, format, m_random);
        std::vector<double> lengths(kBatch);
        for (size_t row = 0; row < kBatch; ++row) {
            const size_t length = kSteps - row * (kSteps + 2) / (kBatch + 100);
            lengths[row] = static_cast<double>(length);
        }
        scenario.lengths = {{kBatch}, dtype::Int32(), lengths};
        Checker(*m_handle).check(scenario);
    }
}

TEST_F(Cuda, ResidentRunsLongStacksAsAWavefront) {
    for (const NumberFormat format : kFastFormats) {
        param::LSTM param{.num_layers = 5, .hidden_size = 40, .dropout = 0.1F, .reverse = format.tf32};
        Scenario scenario = random_scenario(param, {700, 3, 12}, format, m_random);
        scenario.lengths = {{3}, dtype::Int32(), {700, 91, 433}};
        Checker(*m_handle).check(scenario);
    }
}

// Each kernel that reads such an input where it lies must keep a row's NaN from its neighbours in memory.
TEST_F(Cuda, InputsOfOddWidthKeepTheirRowsApart) {
    for (const NumberFormat format : kFastFormats) {
        for (const size_t batch : {size_t{3}, size_t{2900}}) {
            param::GRU param{.num_layers = 2, .hidden_size = 21};
            Scenario scenario = random_scenario(param, {4, batch, 203}, format, m_random);
            scenario.with_backward = false;
            const Values expected = reference_results(scenario);
            for (const Role role : {X, HX}) {
                HostTensor& tensor = scenario.inputs[role];
                const size_t width = tensor.shape[2];
                for (size_t index = 0; index < tensor.values.size(); ++index) {
                    if (index / width % batch != 1) tensor.values[index] = NAN;
                }
            }
            Checker(*m_handle).inspect(scenario, [&](const Values& results) {
                EXPECT_LE(error_of(slice(results.at(Y), 1, 1, 1), slice(expected.at(Y), 1, 1, 1)),
                          accuracy_bound(format.dtype, format.tf32));
            });
        }
    }
}

TEST_F(Cuda, Float32KeepsItsAccuracyInEveryRange) {
    constexpr size_t kWidth = 96;
    const std::vector<double> scales{1e-25, 1, 1e25};
    Scenario scenario = random_scenario(param::RNN{.bias = false, .hidden_size = kWidth},
                                        {6, scales.size(), kWidth}, dtype::Float32(), m_random);
    scenario.unwanted = {DWEIGHTS};
    for (const Role role : {X, HX, DY, DHY}) {
        HostTensor& tensor = scenario.inputs[role];
        for (size_t index = 0; index < tensor.values.size(); ++index)
            tensor.values[index] *= scales[index / kWidth % scales.size()];
        tensor = {tensor.shape, tensor.dtype, tensor.values};
    }
    const Values expected = reference_results(scenario);
    Checker(*m_handle).inspect(scenario, [&](const Values& results) {
        for (const auto& [role, wanted] : expected) {
            for (size_t row = 0; row < scales.size(); ++row)
                EXPECT_LE(relative_error(slice(results.at(role), 1, row, 1).values,
                                         slice(wanted, 1, row, 1).values),
                          1e-5);
        }
    });
}

// Some kernels round h to Float16 in TF32, under scales that must follow each row and each part of the
// weights.
TEST_F(Cuda, Tf32TakesLargeStatesAndUnevenWeights) {
    static constexpr size_t kWidth = 200, kBatch = 3;
    const auto check = [&](auto param, const std::vector<double>& state_scales) {
        param.compute_mode = param::ComputeMode::TF32;
        Scenario scenario = random_scenario(param, {5, kBatch, kWidth}, dtype::Float32(), m_random);
        scenario.with_backward = false;
        const auto scale = [&](Role role, auto factor_at) {
            HostTensor& tensor = scenario.inputs[role];
            for (size_t index = 0; index < tensor.values.size(); ++index)
                tensor.values[index] *= factor_at(index);
            tensor = {tensor.shape, tensor.dtype, tensor.values};
        };
        // One large value decides each gate of its row, so that no rounding is magnified.
        scale(HX, [&](size_t index) { return index % kWidth == 150 ? state_scales[index / kWidth] : 1; });
        scale(X, [](size_t index) { return index % (7 * kWidth) == 3 ? 1e20 : 1; });
        scale(WEIGHTS, [](size_t index) { return index % kWidth / 64 == 1 ? 1e-6 : 1; });
        const Values expected = reference_results(scenario);
        Checker(*m_handle).inspect(scenario, [&](const Values& results) {
            for (size_t row = 0; row < kBatch; ++row) {
                const auto first_units = [&](const Values& of) {
                    return slice(slice(of.at(Y), 1, row, 1), 2, 0, 150);
                };
                EXPECT_LE(error_of(first_units(results), first_units(expected)),
                          accuracy_bound(dtype::Float32(), true));
            }
        });
    };
    check(param::LSTM{.hidden_size = kWidth}, {1, 1e5, 1e25});
    check(param::GRU{.hidden_size = kWidth}, {1, 1e5, 1e7});
}

TEST_F(Cuda, ReluHasItsGradientInNarrowTypes) {
    constexpr size_t kWidth = 50;
    for (const DType dtype : {DType(dtype::Float16()), DType(dtype::BFloat16())}) {
        Scenario scenario =
            random_scenario(param::RNN{.hidden_size = kWidth, .nonlineMode = param::NonlineMode::RELU},
                            {6, 5, kWidth}, dtype, m_random);
        // Small weights and large biases keep every unit far from the kink, on one side or the other.
        std::vector<double>& weights = scenario.inputs[WEIGHTS].values;
        for (double& weight : weights) weight /= 4;
        for (size_t unit = 0; unit < kWidth; ++unit)
            weights[weights.size() - 1 - unit] = unit % 2 == 0 ? 2 : -2;
        scenario.inputs[WEIGHTS] = {scenario.inputs[WEIGHTS].shape, dtype, weights};
        Checker(*m_handle).check(scenario);
    }
}

}  // namespace
}  // namespace rondo::test
