// Dropout and zoneout.
#include <algorithm>

#include "common/checker.h"

namespace rondo::test {
namespace {

/// Two layers of h = x on a sequence of ones, so that y is the mask itself.
Scenario pass_through(param::RNN param, size_t steps, size_t batch, double offset) {
    constexpr size_t kWidth = 20;
    param.hidden_size = kWidth;
    param.bias = false;
    std::vector<double> weights(param.num_layers * 2 * kWidth * kWidth);
    for (size_t layer = 0; layer < param.num_layers; ++layer) {
        for (size_t unit = 0; unit < kWidth; ++unit)
            weights[layer * 2 * kWidth * kWidth + unit * (kWidth + 1)] = 1;
    }
    const HostTensor ones({steps, batch, kWidth}, dtype::Float32(), {1});
    return {.param = param,
            .inputs = {{X, ones}, {DY, ones}, {WEIGHTS, {{weights.size()}, dtype::Float32(), weights}}},
            .random_state = {{2}, dtype::Int64(), {0, offset}},
            .with_backward = param.fwd_mode == param::FwdMode::TRAINING};
}

double share_of(const HostTensor& tensor, double value) {
    return static_cast<double>(std::ranges::count(tensor.values, value)) /
           static_cast<double>(tensor.values.size());
}

TEST_P(EveryBackend, DropoutZeroesItsShareScalesTheRestAndBackwardAgrees) {
    Checker(*m_handle).inspect(pass_through({.num_layers = 2, .dropout = 0.75F}, 30, 20, 0),
                               [](const Values& results) {
                                   EXPECT_NEAR(share_of(results.at(Y), 0), 0.75, 0.015);
                                   EXPECT_NEAR(share_of(results.at(Y), 4), 0.25, 0.015);
                                   EXPECT_EQ(results.at(DX).values, results.at(Y).values);
                               });
}

TEST_P(EveryBackend, MasksArePhilox) {
    // The published first block for a zero key and counter is 6627e8d5 e169c58d bc57ac4c 9b00dbd8:
    // 0.399, 0.881, 0.736 and 0.605 of 2^32.
    for (const auto& [dropout, kept] : {std::pair{0.39F, 4},
                                        {0.40F, 3},
                                        {0.60F, 3},
                                        {0.61F, 2},
                                        {0.73F, 2},
                                        {0.74F, 1},
                                        {0.88F, 1},
                                        {0.89F, 0},
                                        {1.0F, 0}}) {
        const Values results = run(*m_handle, pass_through({.num_layers = 2, .dropout = dropout}, 1, 1, 0));
        EXPECT_EQ(4 - std::ranges::count(slice(results.at(Y), 2, 0, 4).values, 0.0), kept) << dropout;
    }
}

TEST_P(EveryBackend, OnlyANewOffsetDrawsNewMasks) {
    const auto mask = [&](double offset) {
        return run(*m_handle, pass_through({.num_layers = 2, .dropout = 0.5F}, 4, 4, offset)).at(Y).values;
    };
    EXPECT_EQ(mask(7), mask(7));
    EXPECT_NE(mask(7), mask(8));
}

TEST_P(EveryBackend, MaskModeOverridesFwdMode) {
    using enum param::MaskMode;
    using enum param::FwdMode;
    const auto dropped = [&](param::FwdMode mode, param::MaskMode masks) {
        return share_of(
            run(*m_handle,
                pass_through({.num_layers = 2, .dropout = 0.5F, .fwd_mode = mode, .mask_mode = masks}, 4, 4,
                             0))
                .at(Y),
            0);
    };
    EXPECT_EQ(dropped(INFERENCE, FOLLOW_FWD_MODE), 0);
    EXPECT_EQ(dropped(TRAINING, NONE), 0);
    EXPECT_GT(dropped(INFERENCE, DRAW), 0.3);
}

TEST_P(EveryBackend, DrawnZoneoutKeepsItsShareOfOldStates) {
    Checker(*m_handle).inspect(pass_through({.zoneout = 0.25F}, 2, 500, 0), [](const Values& results) {
        EXPECT_NEAR(share_of(slice(results.at(Y), 0, 0, 1), 0), 0.25, 0.015);
        EXPECT_NEAR(share_of(slice(results.at(Y), 0, 1, 1), 0), 0.25 * 0.25, 0.01);
    });
}

TEST_P(EveryBackend, AStepThatIsZonedOutGetsNoGradient) {
    Scenario scenario = random_scenario(param::GRU{.hidden_size = 4}, {3, 2, 5}, dtype::Float32(), m_random);
    scenario.zoneout_mask = {{3, 2, 4}, dtype::Float32(), {1}};
    std::fill_n(scenario.zoneout_mask.values.begin() + 8, 8, 0);
    Checker(*m_handle).inspect(scenario, [](const Values& results) {
        for (size_t step = 0; step < 3; ++step)
            EXPECT_EQ(share_of(slice(results.at(DX), 0, step, 1), 0), step == 1 ? 1 : 0);
    });
}

}  // namespace
}  // namespace rondo::test
