// Kernels whose blocks wait for each other, on a GPU that others keep busy.
#include <cmath>

#include "common/checker.h"
#include "common/draw.h"
#include "cuda/hopper_test.h"
#include "harness/graph.h"

namespace rondo::test {
namespace {

constexpr int kStreams = 4;
constexpr int kRepeats = 8;

/// Products that fill the GPU, on a stream of their own.
class BusyStream {
public:
    explicit BusyStream(Random& random) {
        m_operand.fill_uniform(1, random);
        m_workspace = make_bytes(*m_handle, m_product->get_workspace_in_bytes(m_layout, m_layout, m_layout));
    }
    BusyStream(const BusyStream&) = delete;
    BusyStream& operator=(const BusyStream&) = delete;
    ~BusyStream() { cudaStreamSynchronize(m_own.stream.get()); }

    void add_work() {
        m_product->exec(m_operand.view(), m_operand.view(), m_result.view(), m_workspace.workspace());
    }

private:
    OwnHandle m_own{"cuda"};
    Handle* m_handle = m_own.handle.get();
    std::unique_ptr<MatrixMul> m_product = m_handle->create_operator<MatrixMul>();
    TensorLayout m_layout{{6144, 6144}, dtype::BFloat16()};
    Tensor m_operand{*m_handle, m_layout}, m_result{*m_handle, m_layout}, m_workspace;
};

/// A scenario with its own handle and stream.
struct Worker : OwnHandle {
    Worker(const Scenario& scenario, const std::string& algorithm)
        : OwnHandle("cuda"), placed(*handle, scenario) {
        placed.plan(placed.forward, {algorithm});
        placed.plan(placed.backward, {algorithm});
    }

    void run() {
        placed.run(placed.forward);
        placed.run(placed.backward);
    }

    auto gradient_bytes(Role role) const { return placed.tensors.at(role).bytes(); }

    PlacedScenario placed;
};

void expect_all_to_finish(const Scenario& scenario, const std::string& algorithm, BusyStream& busy) {
    Worker alone(scenario, algorithm);
    alone.run();
    const Values expected = alone.placed.results();
    for (const bool in_graphs : {false, true}) {
        std::vector<std::unique_ptr<Worker>> workers;
        std::vector<Graph> graphs;
        for (int index = 0; index < kStreams; ++index) {
            Worker& worker = *workers.emplace_back(std::make_unique<Worker>(scenario, algorithm));
            if (in_graphs) graphs.emplace_back(worker.stream.get(), [&] { worker.run(); });
        }
        for (int turn = 0; turn < kRepeats * kStreams; ++turn) {
            Worker& worker = *workers[turn % kStreams];
            busy.add_work();
            in_graphs ? graphs[turn % kStreams].launch(worker.stream.get()) : worker.run();
        }
        for (const auto& worker : workers) expect_same_bits(worker->placed.results(), expected);
    }
}

struct Load {
    uint32_t hidden;
    Sizes sizes;
    uint32_t layers = 1;
};

class CudaContention : public HandleTest, public ::testing::WithParamInterface<Load> {
    void SetUp() override { open("cuda"); }
};

TEST_P(CudaContention, FourStreamsBesideALargeProductFinishAndMatch) {
    const Scenario scenario =
        random_scenario(param::LSTM{.num_layers = GetParam().layers, .hidden_size = GetParam().hidden},
                        GetParam().sizes, dtype::BFloat16(), m_random);
    BusyStream busy(m_random);
    const PlacedScenario placed(*m_handle, scenario);
    for (const AlgorithmInfo& info : placed.backward.op->algorithms(placed.arguments)) {
        SCOPED_TRACE(info.name);
        if (info.usable() && info.name != "stepwise") expect_all_to_finish(scenario, info.name, busy);
    }
}

// Blocks that meet in L2, in a cluster, over the whole chip, and in chains of layers.
INSTANTIATE_TEST_SUITE_P(Loads, CudaContention,
                         ::testing::Values(Load{1024, {512, 16, 16}}, Load{256, {512, 4, 16}},
                                           Load{256, {8, 1100, 16}}, Load{40, {90, 600, 16}, 3}));

TEST_F(Cuda, TwentyRunsBesideALargeProductHaveTheSameBits) {
    BusyStream busy(m_random);
    const param::LSTM param{.num_layers = 3, .bidirectional = true, .hidden_size = 256, .dropout = 0.1F};
    Worker worker(random_scenario(param, {50, 32, 256}, dtype::Float32(), m_random), "");
    worker.run();
    const auto expected = worker.gradient_bytes(DWEIGHTS);
    for (int repeat = 1; repeat < 20; ++repeat) {
        if (repeat % 2 == 0) busy.add_work();
        worker.run();
        EXPECT_TRUE(worker.gradient_bytes(DWEIGHTS) == expected) << "run " << repeat;
    }
}

/// Some rows hold an infinity, a NaN, or the NaN whose bits are all ones and so look like any flag.
std::unique_ptr<Worker> poisoned_worker(const std::string& algorithm, int seed) {
    Random random(seed);
    const NumberFormat format = kFastFormats[seed % kFastFormats.size()];
    // compact's blocks wait for each other only in a stack, of small layers.
    const bool stacks = algorithm == "compact";
    const uint32_t widths = stacks ? 56 : (algorithm == "narrow" ? 250 : 900);
    param::LSTM param{.num_layers = stacks ? 3U : 1U,
                      .hidden_size = static_cast<uint32_t>(8 + random() % widths)};
    const Sizes sizes{2 + random() % (stacks ? 40 : 6), 4 + random() % (algorithm == "narrow" ? 3 : 80), 8};
    Scenario scenario = random_scenario(param, sizes, format, random);
    scenario.inputs[X].values[sizes.input] = INFINITY;
    scenario.inputs[X].values[2 * sizes.input] = NAN;
    scenario.unwanted = {DWEIGHTS};
    auto worker = std::make_unique<Worker>(scenario, algorithm);
    for (const Role role : {HX, DHY})
        check(cudaMemset(worker->placed.arguments[role].raw_ptr(), static_cast<int>(Buffer::kPoison),
                         format.dtype.size(param.hidden_size)));
    check(cudaDeviceSynchronize());
    return worker;
}

void expect_steady_under_load(const std::string& algorithm, int runs, Random& random) {
    constexpr int kShapes = 20;
    BusyStream busy(random);
    std::vector<std::unique_ptr<Worker>> workers;
    std::vector<std::vector<std::byte>> expected;
    for (int seed = 0; seed < kShapes; ++seed) {
        Worker& worker = *workers.emplace_back(poisoned_worker(algorithm, seed));
        worker.run();
        expected.push_back(worker.gradient_bytes(DX));
    }
    for (int round = 0; round < runs / kShapes; ++round) {
        busy.add_work();
        for (const auto& worker : workers) worker->run();
        for (int index = 0; index < kShapes; ++index)
            ASSERT_TRUE(workers[index]->gradient_bytes(DX) == expected[index])
                << algorithm << ", shape " << index << ", round " << round;
    }
}

TEST_F(Cuda, TenThousandRunsOnNanAndInfinityKeepTheirBits) {
    for (const char* algorithm : {"resident", "phased"}) expect_steady_under_load(algorithm, 10000, m_random);
}

TEST_F(CudaOnHopper, TenThousandRunsOnNanAndInfinityKeepTheirBits) {
    for (const char* algorithm : {"narrow", "compact", "tiled"})
        expect_steady_under_load(algorithm, 10000, m_random);
}

}  // namespace
}  // namespace rondo::test
