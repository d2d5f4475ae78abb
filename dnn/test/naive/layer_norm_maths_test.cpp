#include "common/layer_norm_cases.h"

#include <numeric>

namespace rondo::test {
namespace {

TEST_F(Naive, RmsNormFollowsItsDefinition) {
    NormCase norm({{2}, dtype::Float64(), {1, 7}}, 1, param::LayerNormMode::RMS);
    norm.param.eps = 75;
    norm.arguments["weight"] = Argument::of({{2}, dtype::Float64(), {2, -1}});
    const NamedValues results = LayerChecker(*m_handle).run(norm.forward(), norm.arguments);
    EXPECT_LE(relative_error(results.at("dst").values, std::vector{0.2, -0.7}), 1e-15);
    EXPECT_DOUBLE_EQ(results.at("rstd").values[0], 0.1);
}

TEST_F(Naive, LayerNormGradientsMatchFiniteDifferences) {
    constexpr double kStep = 1e-6;
    LayerChecker checker(*m_handle);
    for (const auto mode : {param::LayerNormMode::STANDARD, param::LayerNormMode::RMS}) {
        NormCase norm = NormCase::plain({3, 5}, dtype::Float64(), m_random);
        norm.param.mode = mode;
        if (mode == param::LayerNormMode::RMS) norm.arguments.erase("mean");
        norm.arguments["residual"] = Argument::of(HostTensor::uniform({3, 5}, dtype::Float64(), 1, m_random));
        norm.arguments["sum"] = norm.arguments["dst"];
        const NamedArguments incoming =
            norm.backward_arguments(checker.run(norm.forward(), norm.arguments), m_random);
        const NamedValues gradients = checker.run(norm.backward(), incoming);
        const auto loss = [&](const std::string& name, size_t index, double step) {
            NamedArguments moved = norm.arguments;
            moved[name].values[index] += step;
            const NamedValues results = checker.run(norm.forward(), moved);
            const auto dot = [&](const char* output, const char* gradient) {
                const std::vector<double>& values = results.at(output).values;
                return std::inner_product(values.begin(), values.end(), incoming.at(gradient).values.begin(),
                                          0.0);
            };
            return dot("dst", "diff") + dot("sum", "dsum");
        };
        for (const std::string name : {"data", "weight", "bias"}) {
            const std::vector<double>& gradient = gradients.at("d" + name).values;
            for (size_t i = 0; i < gradient.size(); ++i)
                EXPECT_NEAR(gradient[i], (loss(name, i, kStep) - loss(name, i, -kStep)) / (2 * kStep), 1e-7)
                    << name << i;
        }
    }
}

}  // namespace
}  // namespace rondo::test
