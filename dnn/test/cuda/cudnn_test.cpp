#include "common/checker.h"
#include "harness/cudnn_rnn.h"

namespace rondo::test {
namespace {

void expect_cudnns_results(Handle& handle, const Scenario& scenario) {
    const auto cudnn = make_cudnn(nullptr);
    const PlacedScenario placed(handle, scenario);
    CudnnRnn peer(cudnn.get(), handle, scenario.param, placed.arguments, {});
    Values expected;
    for (const auto& [role, tensor] : peer.results()) expected[role] = tensor.read();
    // Each side may be one bound away from the truth.
    Checker(handle).inspect(scenario, [&](const Values& results) {
        expect_close(results, expected, 2 * accuracy_bound(scenario.dtype()));
    });
}

TEST_F(Cuda, AgreesWithCudnn) {
    const std::vector<AnyParam> params{
        param::LSTM{.num_layers = 2, .bidirectional = true, .hidden_size = 72},
        param::LSTM{.bias = false, .hidden_size = 37},
        param::LSTM{.num_layers = 2, .bidirectional = true, .hidden_size = 64, .proj_size = 24},
        param::GRU{.num_layers = 3, .hidden_size = 100},
        param::GRU{.bidirectional = true, .hidden_size = 256},
        param::RNN{.num_layers = 2,
                   .bidirectional = true,
                   .hidden_size = 48,
                   .nonlineMode = param::NonlineMode::TANH}};
    for (const DType dtype : {DType(dtype::Float64()), DType(dtype::Float32()), DType(dtype::Float16()),
                              DType(dtype::BFloat16())}) {
        for (const AnyParam& param : params) {
            Scenario scenario = random_scenario(param, {11, 5, 20}, dtype, m_random);
            expect_cudnns_results(*m_handle, scenario);
            scenario.lengths = {{5}, dtype::Int32(), {4, 11, 1, 9, 4}};
            expect_cudnns_results(*m_handle, scenario);
        }
    }
    const param::RNN relu{.num_layers = 2, .hidden_size = 48, .nonlineMode = param::NonlineMode::RELU};
    expect_cudnns_results(*m_handle, random_scenario(relu, {11, 5, 20}, dtype::Float32(), m_random));
}

}  // namespace
}  // namespace rondo::test
