// Streams, graphs and threads.
#include <thread>

#include "common/checker.h"
#include "harness/graph.h"

namespace rondo::test {
namespace {

TEST_F(Cuda, TheFirstCallCanBeCapturedAndReplaysDrawNewMasks) {
    for (const auto& [algorithm, hidden] :
         {std::pair{"resident", 128U}, {"resident", 640U}, {"stepwise", 128U}}) {
        Scenario scenario =
            random_scenario(param::LSTM{.num_layers = 2, .hidden_size = hidden, .dropout = 0.5F}, {5, 4, 16},
                            dtype::Float16(), m_random);
        const auto handle = Handle::make_cuda();
        const auto stream = make_stream();
        PlacedScenario placed(*handle, scenario);
        placed.plan(placed.forward, {algorithm});
        placed.plan(placed.backward, {algorithm});
        const Graph graph(
            stream.get(),
            [&] {
                handle->set_stream(stream.get());
                placed.run(placed.forward);
                placed.run(placed.backward);
            },
            cudaStreamCaptureModeGlobal);
        for (const double offset : {1.0, 2.0}) {
            scenario.random_state.values[1] = offset;
            placed.extra_tensors.back().write(scenario.random_state.values);
            graph.launch(stream.get());
            expect_same_bits(placed.results(), run(*m_handle, scenario, {algorithm}));
        }
    }
}

TEST_F(Cuda, HandlesOnFourThreadsFinishWithTheSameBits) {
    for (const uint32_t hidden : {256U, 1024U}) {
        const Scenario scenario =
            random_scenario(param::LSTM{.hidden_size = hidden}, {60, 16, 16}, dtype::BFloat16(), m_random);
        const Values expected = run(*m_handle, scenario);
        std::vector<std::jthread> threads;
        threads.reserve(4);
        for (int thread = 0; thread < 4; ++thread) {
            threads.emplace_back([&] {
                const auto stream = make_stream();
                const auto handle = Handle::make_cuda(stream.get());
                PlacedScenario placed(*handle, scenario);
                placed.run_all();
                for (int repeat = 0; repeat < 100; ++repeat) {
                    placed.run(placed.forward);
                    placed.run(placed.backward);
                }
                expect_same_bits(placed.results(), expected);
            });
        }
    }
}

TEST_F(Cuda, PointersMustBeOnTheHandlesSide) {
    const auto naive = Handle::make_naive();
    const Scenario scenario =
        random_scenario(param::GRU{.hidden_size = 8}, {2, 2, 8}, dtype::Float32(), m_random);
    PlacedScenario on_device(*m_handle, scenario);
    PlacedScenario on_host(*naive, scenario);
    std::swap(on_device.arguments[HX], on_host.arguments[HX]);
    EXPECT_TRUE(refuses([&] { on_device.run_all(); }, {"hx: expected device memory"}));
    EXPECT_TRUE(refuses([&] { on_host.run_all(); }, {"hx: expected host memory"}));
}

}  // namespace
}  // namespace rondo::test
