// Sizes that reach each way in which a wave's bulk products are divided and written.
#include <cmath>

#include "common/draw.h"
#include "cuda/hopper_test.h"

namespace rondo::test {
namespace {

/// Calls check(scenario) in each format.
void in_each_format(const AnyParam& param, Sizes sizes, Random& random, auto check) {
    for (const NumberFormat format : kFastFormats) check(random_scenario(param, sizes, format, random));
}

/// Every algorithm has the same bulk products, so one will do.
void check_bulk(Handle& handle, const Scenario& scenario, bool chunks = false) {
    Checker checker(handle);
    checker.only("stepwise").in_chunks(chunks).check(scenario);
    EXPECT_EQ(checker.runs("stepwise"), 1);
}

TEST_F(Cuda, GroupedProductsTakeEveryTileWidth) {
    for (const size_t input : {29, 64, 90, 128, 187, 256}) {
        in_each_format(param::RNN{.hidden_size = 17, .nonlineMode = param::NonlineMode::TANH},
                       {3, 5700, input}, m_random,
                       [&](const Scenario& scenario) { check_bulk(*m_handle, scenario); });
    }
}

TEST_F(Cuda, GroupedProductsTakeManyTilesABlock) {
    in_each_format(param::LSTM{.hidden_size = 901}, {2, 70, 1003}, m_random,
                   [&](const Scenario& scenario) { check_bulk(*m_handle, scenario); });
}

TEST_F(Cuda, GroupedProductsJoinDirectionsAndChunks) {
    const param::GRU param{.num_layers = 2, .bidirectional = true, .hidden_size = 45, .dropout = 0.25};
    for (const size_t steps : {6, 7}) {
        in_each_format(param, {steps, 400, 37}, m_random, [&](Scenario scenario) {
            scenario.placement.batch_first = steps == 7;
            for (const bool chunks : {false, true}) check_bulk(*m_handle, scenario, chunks);
        });
    }
}

TEST_F(Cuda, GroupedProductsProjectBothDirections) {
    in_each_format(param::GRU{.bidirectional = true, .hidden_size = 45}, {3, 1500, 120}, m_random,
                   [&](const Scenario& scenario) { check_bulk(*m_handle, scenario); });
}

TEST_F(Cuda, GroupedProductsLeaveUnalignedWeightsToTheLibrary) {
    in_each_format(param::LSTM{.bidirectional = true, .hidden_size = 32}, {5, 300, 40}, m_random,
                   [&](Scenario scenario) {
                       scenario.placement.misaligned = true;
                       check_bulk(*m_handle, scenario);
                   });
}

// So many units that a thread of the gate kernel takes several.
TEST_F(Cuda, BackwardStepsAddTheSharesOfTheirProducts) {
    constexpr size_t kSteps = 3, kBatch = 100;
    for (const AnyParam& param :
         {AnyParam(param::LSTM{.hidden_size = 336}), AnyParam(param::GRU{.hidden_size = 336}),
          AnyParam(param::LayerNormLSTM{.hidden_size = 336, .proj_size = 100})}) {
        in_each_format(param, {kSteps, kBatch, 8}, m_random, [&](Scenario scenario) {
            check_bulk(*m_handle, scenario);
            scenario.lengths = {{kBatch}, dtype::Int32(), std::vector<double>(kBatch, kSteps)};
            for (size_t row = 0; row < kBatch; row += 3)
                scenario.lengths.values[row] = static_cast<double>(row % 4);
            check_bulk(*m_handle, scenario);
        });
    }
}

// Sums of one sign are where a tensor core's truncation would add up.
TEST_F(Cuda, LongGroupedFloat32SumsDoNotDrift) {
    Scenario scenario =
        random_scenario(param::RNN{.hidden_size = 24, .nonlineMode = param::NonlineMode::IDENTITY},
                        {2, 100000, 16}, dtype::Float32(), m_random);
    for (auto& [role, tensor] : scenario.inputs) {
        for (double& value : tensor.values) value = std::abs(value);
    }
    expect_close(run(*m_handle, scenario), reference_results(scenario), 1e-6);
}

}  // namespace
}  // namespace rondo::test
