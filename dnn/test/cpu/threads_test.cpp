// Whichever threads run the parts, and in whatever order, the bits are the same.
#include <thread>

#include "common/checker.h"

namespace rondo::test {
namespace {

/// Wide enough that four threads slice its hidden units, and so meet at every step.
Scenario sliced_scenario() {
    Random random(1);
    return random_scenario(param::LSTM{.hidden_size = 272}, {24, 1, 40}, dtype::Float32(), random);
}

void expect_same_bits(const Values& actual, const Values& expected) {
    for (const auto& [role, tensor] : expected)
        EXPECT_TRUE(actual.at(role).values == tensor.values) << int{role};
}

/// One for each way to share: slices, directions, groups of rows, layers and a projector.
std::vector<Scenario> shared_scenarios() {
    Random random(1);
    const auto scenario = [&](const AnyParam& param, Sizes sizes) {
        return random_scenario(param, sizes, dtype::Float32(), random);
    };
    std::vector<Scenario> all{
        sliced_scenario(),
        scenario(param::GRU{.hidden_size = 500, .linear_before_reset = false}, {8, 1, 40}),
        scenario(param::GRU{.bidirectional = true, .hidden_size = 70}, {250, 1, 30}),
        scenario(param::LSTM{.hidden_size = 40}, {10, 61, 20}),
        scenario(param::GRU{.num_layers = 7, .hidden_size = 60, .dropout = 0.2F, .reverse = true},
                 {301, 1, 20}),
        scenario(param::LSTM{.hidden_size = 50}, {200, 1, 130})};
    all.back().lengths = {{1}, dtype::Int32(), {173}};
    return all;
}

TEST(CpuThreads, ALentPoolMayRunTheTasksOneAfterAnother) {
    for (const Scenario& scenario : shared_scenarios()) {
        SCOPED_TRACE(describe(scenario));
        size_t most_tasks = 0;
        const auto last_first = [&](size_t count, CpuOptions::Task task, void* data) {
            most_tasks = std::max(most_tasks, count);
            while (count > 0) task(data, --count);
        };
        const Values lent = run(*Handle::make_cpu({.threads = 4, .parallel_for = last_first}), scenario);
        EXPECT_TRUE(most_tasks > 1 && most_tasks <= 4) << most_tasks;
        expect_close(lent, reference_results(scenario), 1e-5);
        expect_same_bits(lent, run(*Handle::make_cpu({.threads = 4}), scenario));
    }
}

TEST(CpuThreads, ALentPoolMayStartItsThreadsLate) {
    const auto fresh_threads = [](size_t count, CpuOptions::Task task, void* data) {
        std::vector<std::jthread> threads(count);
        for (size_t index = 0; index < count; ++index) threads[index] = std::jthread(task, data, index);
    };
    const Scenario scenario = sliced_scenario();
    expect_same_bits(run(*Handle::make_cpu({.threads = 4, .parallel_for = fresh_threads}), scenario),
                     run(*Handle::make_cpu({.threads = 4}), scenario));
}

TEST(CpuThreads, ManyHandlesWithMoreThreadsThanCoresAllFinishAndAgree) {
    const Scenario scenario = sliced_scenario();
    const Values expected = run(*Handle::make_cpu({.threads = 8}), scenario);
    std::vector<std::jthread> callers(8);
    for (std::jthread& caller : callers) {
        caller = std::jthread([&] {
            const auto handle = Handle::make_cpu({.threads = 8});
            PlacedScenario placed(*handle, scenario);
            for (int repeat = 0; repeat < 3; ++repeat) expect_same_bits(placed.run_all(), expected);
        });
    }
}

TEST(CpuThreads, ASmallStepStaysOnTheCallersThread) {
    Random random(1);
    const auto unwanted = [](size_t, CpuOptions::Task, void*) { ADD_FAILURE() << "it woke the pool"; };
    const auto handle = Handle::make_cpu({.threads = 8, .parallel_for = unwanted});
    const Scenario scenario =
        random_scenario(inferring(param::LSTM{.hidden_size = 64}), {1, 1, 64}, dtype::Float32(), random);
    expect_close(run(*handle, scenario), reference_results(scenario), 1e-5);
}

}  // namespace
}  // namespace rondo::test
