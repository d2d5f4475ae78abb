// Every algorithm, with blocks that meet in each way, at sizes that compute-sanitizer can afford. Each has a
// test to itself, so that a report names its cause.
#include "common/checker.h"
#include "common/draw.h"
#include "common/layer_norm_cases.h"
#include "common/matrix_mul_cases.h"
#include "cuda/hopper_test.h"

namespace rondo::test {
namespace {

/// Layers of one block, alone, in a chain and with a row for most multiprocessors; layers of a cluster and of
/// many blocks; a single step; and a cell with norms.
std::vector<Scenario> stops(NumberFormat format, Random& random) {
    Scenario ragged = random_scenario(param::LSTM{.hidden_size = 200}, {3, 2, 16}, format, random);
    ragged.lengths = {{2}, dtype::Int32(), {3, 1}};
    return {random_scenario(param::GRU{.bidirectional = true, .hidden_size = 37}, {3, 3, 9}, format, random),
            random_scenario(param::LSTM{.num_layers = 3, .hidden_size = 20}, {22, 2, 5}, format, random),
            random_scenario(param::RNN{.hidden_size = 12}, {2, 100, 4}, format, random),
            ragged,
            random_scenario(param::GRU{.hidden_size = 840}, {3, 5, 8}, format, random),
            random_scenario(param::LSTMCell{}, {1, 5, 24, 40}, format, random),
            random_scenario(param::LayerNormLSTM{.hidden_size = 48}, {2, 5, 24}, format, random)};
}

template <class Fixture>
class Tour : public Fixture, public ::testing::WithParamInterface<NumberFormat> {
protected:
    void visit_with(const std::string& algorithm) {
        Checker checker(*this->m_handle);
        for (const Scenario& scenario : stops(GetParam(), this->m_random))
            checker.only(algorithm).check(scenario);
        EXPECT_GT(checker.runs(algorithm), 0);
    }
};

using CudaTour = Tour<Cuda>;
using CudaTourOfHopper = Tour<CudaOnHopper>;

TEST_P(CudaTour, Resident) { visit_with("resident"); }
TEST_P(CudaTour, Solo) { visit_with("solo"); }
TEST_P(CudaTour, Phased) { visit_with("phased"); }
TEST_P(CudaTour, FusedStep) { visit_with("fused_step"); }
TEST_P(CudaTour, Stepwise) { visit_with("stepwise"); }
TEST_P(CudaTourOfHopper, Narrow) { visit_with("narrow"); }
TEST_P(CudaTourOfHopper, Compact) { visit_with("compact"); }
TEST_P(CudaTourOfHopper, Tiled) { visit_with("tiled"); }

// Enough rows that the weights' gradients have shares of the depth.
TEST_P(CudaTourOfHopper, GroupedProducts) {
    const param::GRU param{.bidirectional = true, .hidden_size = 45};
    Checker(*m_handle).only("stepwise").check(random_scenario(param, {2, 1100, 70}, GetParam(), m_random));
}

TEST_P(CudaTour, LayerNorm) {
    LayerChecker checker(*m_handle);
    for (const TensorShape& shape : {TensorShape{50, 101}, {5, 2048}, {3, 40000}})
        NormCase::plain(shape, GetParam().dtype, m_random).check(checker, m_random);
}

TEST_P(CudaTour, Products) {
    LayerChecker checker(*m_handle);
    ProductCase::drawn(130, 136, 200, GetParam().dtype, m_random, 8).check(checker);
    ProductCase::drawn(300, 136, 1000, GetParam().dtype, m_random, 8).check(checker);
}

const auto kTypes = ::testing::Values(NumberFormat{dtype::BFloat16()}, NumberFormat{dtype::Float32(), true},
                                      NumberFormat{dtype::Float32()});
const auto kTypeName = [](const auto& type) { return type.param.tf32 ? "Tf32" : type.param.dtype.name(); };
INSTANTIATE_TEST_SUITE_P(Types, CudaTour, kTypes, kTypeName);
INSTANTIATE_TEST_SUITE_P(Types, CudaTourOfHopper, kTypes, kTypeName);

}  // namespace
}  // namespace rondo::test
