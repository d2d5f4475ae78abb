// Kernels whose blocks wait for each other, on a GPU that others keep busy.
#include "common/checker.h"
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
    ~BusyStream() { cudaStreamSynchronize(m_stream.get()); }

    void add_work() {
        m_product->exec(m_operand.view(), m_operand.view(), m_result.view(), m_workspace.workspace());
    }

private:
    std::shared_ptr<CUstream_st> m_stream = make_stream();
    std::unique_ptr<Handle> m_handle = Handle::make_cuda(m_stream.get());
    std::unique_ptr<MatrixMul> m_product = m_handle->create_operator<MatrixMul>();
    TensorLayout m_layout{{6144, 6144}, dtype::BFloat16()};
    Tensor m_operand{*m_handle, m_layout}, m_result{*m_handle, m_layout}, m_workspace;
};

/// A scenario with its own handle and stream.
struct Worker {
    Worker(const Scenario& scenario, const std::string& algorithm) : placed(*handle, scenario) {
        placed.plan(placed.forward, {algorithm});
        placed.plan(placed.backward, {algorithm});
    }

    void run() {
        placed.run(placed.forward);
        placed.run(placed.backward);
    }

    std::shared_ptr<CUstream_st> stream = make_stream();
    std::unique_ptr<Handle> handle = Handle::make_cuda(stream.get());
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
};

class CudaContention : public HandleTest, public ::testing::WithParamInterface<Load> {
    void SetUp() override { open("cuda"); }
};

TEST_P(CudaContention, FourStreamsBesideALargeProductFinishAndMatch) {
    const Scenario scenario = random_scenario(param::LSTM{.hidden_size = GetParam().hidden}, GetParam().sizes,
                                              dtype::BFloat16(), m_random);
    BusyStream busy(m_random);
    const PlacedScenario placed(*m_handle, scenario);
    for (const AlgorithmInfo& info : placed.backward.op->algorithms(placed.arguments)) {
        SCOPED_TRACE(info.name);
        if (info.usable() && info.name != "stepwise") expect_all_to_finish(scenario, info.name, busy);
    }
}

// Blocks that meet in L2, in a cluster, and over the whole chip.
INSTANTIATE_TEST_SUITE_P(Loads, CudaContention,
                         ::testing::Values(Load{1024, {128, 16, 16}}, Load{256, {512, 4, 16}},
                                           Load{256, {8, 1100, 16}}));

}  // namespace
}  // namespace rondo::test
