// Every algorithm once, with blocks that meet in each way, at sizes that compute-sanitizer can afford.
#include "common/checker.h"
#include "common/layer_norm_cases.h"
#include "common/matrix_mul_cases.h"

namespace rondo::test {
namespace {

class CudaTour : public HandleTest, public ::testing::WithParamInterface<DType> {
    void SetUp() override { open("cuda"); }
};

TEST_P(CudaTour, SmallLayer) {
    Checker(*m_handle).check(random_scenario(param::GRU{.bidirectional = true, .hidden_size = 37}, {3, 3, 9},
                                             GetParam(), m_random));
}

TEST_P(CudaTour, LayerOfACluster) {
    Scenario scenario = random_scenario(param::LSTM{.hidden_size = 200}, {3, 2, 16}, GetParam(), m_random);
    scenario.lengths = {{2}, dtype::Int32(), {3, 1}};
    Checker(*m_handle).check(scenario);
}

TEST_P(CudaTour, LayerOfManyBlocks) {
    Checker(*m_handle).check(
        random_scenario(param::GRU{.hidden_size = 840}, {3, 5, 8}, GetParam(), m_random));
}

TEST_P(CudaTour, SingleStepAndLayerNormLstm) {
    Checker(*m_handle).check(random_scenario(param::LSTMCell{}, {1, 5, 24, 40}, GetParam(), m_random));
    Checker(*m_handle).check(
        random_scenario(param::LayerNormLSTM{.hidden_size = 48}, {2, 5, 24}, GetParam(), m_random));
}

TEST_P(CudaTour, Layers) {
    LayerChecker checker(*m_handle);
    for (const TensorShape& shape : {TensorShape{50, 101}, {5, 2048}, {3, 40000}})
        NormCase::plain(shape, GetParam(), m_random).check(checker, m_random);
    ProductCase::drawn(130, 136, 200, GetParam(), m_random, 8).check(checker);
}

INSTANTIATE_TEST_SUITE_P(Types, CudaTour, ::testing::Values(dtype::BFloat16(), dtype::Float32()),
                         [](const auto& type) { return type.param.name(); });

}  // namespace
}  // namespace rondo::test
