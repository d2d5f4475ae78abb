#include <cfenv>

#include "common/checker.h"

namespace rondo::test {
namespace {

std::vector<std::string> one_per_instruction_set() {
    std::vector<std::string> backends = Handle::cpu_instruction_sets();
    for (std::string& backend : backends) backend.insert(0, "cpu_");
    return backends;
}

INSTANTIATE_TEST_SUITE_P(Cpu, EveryBackend, ::testing::ValuesIn(one_per_instruction_set()),
                         [](const auto& backend) { return backend.param; });

TEST(CpuOptions, RefusesWhatItCannotHonour) {
    EXPECT_TRUE(
        refuses([] { Handle::make_cpu({.threads = 0}); }, {"make_cpu: threads: expected 1 to", "got 0"}));
    EXPECT_TRUE(
        refuses([] { Handle::make_cpu({.instruction_set = "mmx"}); },
                {"instruction_set: expected one of", Handle::cpu_instruction_sets().front(), "\"mmx\""}));
    EXPECT_TRUE(refuses([] { Handle::make_cpu({.fork_cost = 0}); }, {"fork_cost: expected more than 0"}));
}

TEST_F(Cpu, FlushesDenormalsOnEveryThreadAndRestoresTheCallersMode) {
    constexpr size_t kRows = 20000;
    const DType dtype = dtype::Float32();
    // Each result would be 1e-10 if denormals counted.
    const Scenario scenario{inferring(param::RNN{.bias = false, .hidden_size = 1}),
                            {{X, {{1, kRows, 1}, dtype, {1e-40}}}, {WEIGHTS, {{2}, dtype, {1e30, 0}}}}};
    PlacedScenario placed(*m_handle, scenario);
    std::fesetround(FE_UPWARD);
    EXPECT_EQ(placed.run_all().at(Y).values, std::vector<double>(kRows, 0));
    const volatile float tiny = 1e-40F, one = 1;
    EXPECT_GT(tiny * 1e30F, 0);
    EXPECT_GT(one + 1e-20F, one);
    std::fesetround(FE_TONEAREST);
}

TEST_F(Cpu, PreparedWeightsServeOtherHandlesOfTheSameInstructionSet) {
    Scenario scenario =
        random_scenario(inferring(param::GRU{.hidden_size = 40}), {3, 2, 5}, dtype::Float16(), m_random);
    scenario.placement.prepared = true;
    PlacedScenario placed(*m_handle, scenario);
    for (const std::string& set : Handle::cpu_instruction_sets()) {
        const auto other = Handle::make_cpu({.instruction_set = set});
        PlacedScenario::Pass pass{AnyOperator::forward(*other, scenario.param), {}};
        placed.plan(pass);
        if (set == Handle::cpu_instruction_sets().front()) {
            placed.run(pass);
            expect_close(placed.results(), reference_results(scenario), accuracy_bound(scenario.dtype()));
        } else {
            EXPECT_TRUE(refuses([&] { placed.run(pass); }, {"prepared for another backend"}));
        }
    }
}

TEST_F(Cpu, ARepeatedCallIsCheckedAgainWhenALayoutChanges) {
    PlacedScenario placed(
        *m_handle, random_scenario(param::GRU{.hidden_size = 4}, {3, 2, 5}, dtype::Float32(), m_random));
    const Values first = placed.run_all();
    const TensorND y = placed.arguments[Y];
    placed.arguments[Y].layout.stride[2] = 2;
    for (int repeat = 0; repeat < 2; ++repeat)
        EXPECT_TRUE(refuses([&] { placed.run(placed.forward); }, {"y: expected a last stride of 1"}));
    placed.arguments[Y] = y;
    EXPECT_EQ(placed.run_all().at(Y).values, first.at(Y).values);
}

}  // namespace
}  // namespace rondo::test
