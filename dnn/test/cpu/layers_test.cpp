// Sizes that span the CPU kernels' blocks and threads.
#include <cmath>

#include "common/layer_norm_cases.h"
#include "common/matrix_mul_cases.h"

namespace rondo::test {
namespace {

TEST(CpuLayers, ProductsThatSpanBlocksAndThreadsFollowTheFormula) {
    Random random(1);
    for (const std::string& set : Handle::cpu_instruction_sets()) {
        for (int draw = 0; draw < 12; ++draw) {
            const auto handle = Handle::make_cpu({.threads = 1 + draw / 2, .instruction_set = set});
            LayerChecker checker(*handle);
            const size_t rows = 1 + random() % (draw % 3 == 0 ? 6 : 70);
            ProductCase::drawn(rows, 1 + random() % (12000 / (rows + 8)), 200 + random() % 150,
                               kFloatTypes[draw % 4], random, 1)
                .check(checker);
        }
    }
}

TEST_F(Cpu, LayerNormSurvivesAFirstElementFarFromTheMean) {
    LayerChecker checker(*m_handle);
    for (const size_t width : {200, 9000}) {
        HostTensor data = HostTensor::uniform({21, width}, dtype::Float32(), 1, m_random);
        for (size_t row = 0; row < 21; row += 2) data.values[row * width] = 1000;
        NormCase(data).check(checker, m_random);
    }
}

TEST_F(Cpu, GeluKeepsItsRelativeAccuracyInTheTail) {
    std::vector<double> inputs;
    for (int hundredths = -800; hundredths < 800; ++hundredths) inputs.push_back(hundredths / 100.0);
    const HostTensor x({inputs.size()}, dtype::Float32(), inputs);
    const NamedArguments arguments{{"0", Argument::of(x)}, {"dst", {x.layout()}}};
    const CallMaker gelu = elemwise_call(param::ElemwiseMode::GELU);
    const HostTensor actual = LayerChecker(*m_handle).run(gelu, arguments, {"vectors"}).at("dst");
    const HostTensor expected = reference_results(gelu, arguments).at("dst");
    for (size_t i = 0; i < inputs.size(); ++i)
        ASSERT_NEAR(actual.values[i], expected.values[i], 4e-6 * std::fabs(expected.values[i])) << inputs[i];
}

}  // namespace
}  // namespace rondo::test
