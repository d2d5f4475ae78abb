// Streams, graphs and threads.
#include <thread>

#include "common/checker.h"
#include "harness/graph.h"

namespace rondo::test {
namespace {

TEST_F(Cuda, TheFirstCallCanBeCapturedAndReplaysDrawNewMasks) {
    for (const auto& [algorithm, hidden] :
         {std::pair{"resident", 128U}, {"resident", 640U}, {"phased", 128U}, {"stepwise", 128U}}) {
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

TEST_F(Cuda, PlainAndCapturedCallsMayAlternate) {
    const Scenario scenario =
        random_scenario(param::LSTM{.num_layers = 2, .hidden_size = 512, .dropout = 0.5F}, {5, 4, 512},
                        dtype::Float16(), m_random);
    const OwnHandle own("cuda");
    PlacedScenario placed(*own.handle, scenario);
    const Values expected = placed.run_all();
    const Graph graph(own.stream.get(), [&] { placed.run(placed.forward); });
    for (const bool replays : {false, true, false}) {
        replays ? graph.launch(own.stream.get()) : placed.run(placed.forward);
        placed.run(placed.backward);
        expect_same_bits(placed.results(), expected);
    }
}

TEST_F(Cuda, AThousandQueuedCallsEachSeeTheirOwnLengths) {
    constexpr size_t kCalls = 1000, kSteps = 20, kBatch = 32, kHidden = 64;
    Scenario scenario = random_scenario(inferring(param::LSTM{.hidden_size = kHidden}), {kSteps, kBatch, 8},
                                        dtype::Float32(), m_random);
    const HostTensor every_step = reference_results(scenario).at(Y);
    scenario.lengths = {{kBatch}, dtype::Int32(), {0}};
    PlacedScenario placed(*m_handle, scenario);
    placed.plan(placed.forward);
    const Tensor states(*m_handle, {{kCalls, kBatch, kHidden}, dtype::Float32()});
    HostTensor expected;
    std::array<int32_t, kBatch> lengths{};
    for (size_t call = 0; call < kCalls; ++call) {
        for (size_t row = 0; row < kBatch; ++row) {
            const size_t last = m_random() % kSteps;
            lengths[row] = static_cast<int32_t>(last + 1);
            std::copy_n(&every_step.values[(last * kBatch + row) * kHidden], kHidden,
                        std::back_inserter(expected.values));
        }
        check(cudaMemcpyAsync(placed.arguments.extras.lengths.raw_ptr(), lengths.data(), sizeof lengths,
                              cudaMemcpyHostToDevice));
        placed.arguments[HY].reset_ptr(states.view().ptr<float>() + call * kBatch * kHidden);
        placed.run(placed.forward);
    }
    EXPECT_LE(error_of(states.read(), expected), accuracy_bound(dtype::Float32()));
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
                const OwnHandle own("cuda");
                PlacedScenario placed(*own.handle, scenario);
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
