#include "common/checker.h"
#include "common/draw.h"

namespace rondo::test {
namespace {

TEST_F(Cuda, DrawnStacksOfOneStepMatchTheReference) {
    Checker checker(*m_handle);
    for (int seed = 0; seed < 120; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Random random(seed);
        const NumberFormat format = kFastFormats[seed % kFastFormats.size()];
        const DrawLimits limits{.steps = 1,
                                .batch = seed % 3 == 0 ? 150U : 40U,
                                .width = 100,
                                .layers = 3,
                                .common_options_only = true};
        checker.check(draw_sequence(random, limits, format.dtype, format.tf32));
    }
    EXPECT_GT(checker.runs("fused_step"), 50);
}

// Few rows share a launch for all their gradients, with several trips along the depth; many go to branches.
TEST_F(Cuda, OneStepTrainsAtAnyBatch) {
    for (const NumberFormat& format : kFastFormats) {
        const auto mode = format.tf32 ? param::ComputeMode::TF32 : param::ComputeMode::DEFAULT;
        for (const auto& [param, sizes] :
             {std::pair<AnyParam, Sizes>{
                  param::LSTM{.num_layers = 2, .hidden_size = 328, .compute_mode = mode}, {1, 35, 200}},
              {param::GRU{.num_layers = 2, .bidirectional = true, .hidden_size = 96, .compute_mode = mode},
               {1, 1, 72}},
              {param::GRU{.hidden_size = 40, .compute_mode = mode}, {1, 2500, 24}}}) {
            const Scenario scenario = random_scenario(param, sizes, format.dtype, m_random);
            Checker(*m_handle).check(scenario);
            PlacedScenario placed(*m_handle, scenario);
            placed.run_all();
            EXPECT_STREQ(placed.backward.op->base().last_algorithm(), "fused_step");
        }
    }
}

}  // namespace
}  // namespace rondo::test
