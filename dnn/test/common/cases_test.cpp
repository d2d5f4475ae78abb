// Results from other implementations. RONDO_CASES names their folder; without it these tests skip.
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/checker.h"
#include "harness/raw_case.h"

namespace rondo::test {
namespace {

std::filesystem::path case_folder(const char* name) {
    const char* const root = std::getenv("RONDO_CASES");
    return root == nullptr || *root == '\0' ? std::filesystem::path() : std::filesystem::path(root) / name;
}

TEST_P(EveryBackend, RunsSileroVadsLstmOnSpeech) {
    if (case_folder("silero_lstm").empty()) GTEST_SKIP() << "RONDO_CASES is not set";
    const RawCase silero(case_folder("silero_lstm"));
    // Three times the errors of PyTorch's float32, and of ideal 16-bit arithmetic.
    for (const auto& [dtype, bound] : {std::pair<DType, double>{dtype::Float32(), 3 * 2.9e-7},
                                       {dtype::Float16(), 3 * 3.8e-4},
                                       {dtype::BFloat16(), 3 * 3.1e-3}}) {
        Checker(*m_handle).inspect(silero.scenario(dtype), [&](const Values& results) {
            const double error = relative_error(results.at(Y).values, silero.expected());
            std::cout << dtype.name() << " error " << error << '\n';
            EXPECT_LE(error, bound);
        });
    }
}

class HasteCase {
public:
    explicit HasteCase(const std::filesystem::path& folder)
        : m_json(nlohmann::json::parse(std::ifstream(folder / "case.json"))) {}

    size_t size(const char* name) const { return m_json.at(name); }
    double number(const char* name) const { return m_json.at(name); }
    std::vector<double> values(const std::string& name) const { return m_json.at(name); }

    /// Rondo's flat form of the weights, or with the prefix "d" of their gradients. Haste has one bias.
    std::vector<double> flat(const std::string& prefix) const {
        std::vector<double> all;
        const size_t hidden = size("H");
        const auto append_gates = [&](const std::string& name, double scale) {
            const std::vector<double> given = values(prefix + name);
            for (const size_t gate : {0, 2, 1, 3}) {
                for (size_t unit = 0; unit < hidden; ++unit) {
                    for (size_t index = gate * hidden + unit; index < given.size(); index += 4 * hidden)
                        all.push_back(scale * given[index]);
                }
            }
        };
        for (const char* name : {"W", "R", "bias"}) append_gates(name, 1);
        append_gates("bias", prefix.empty() ? 0 : 1);
        for (const char* name : {"gamma_x", "gamma_h"}) append_gates(name, 1);
        for (const char* name : {"gamma_c", "beta_c"})
            std::ranges::copy(values(prefix + name), std::back_inserter(all));
        return all;
    }

private:
    nlohmann::json m_json;
};

TEST_P(EveryBackend, ReproducesHastesLayerNormLstm) {
    if (case_folder("haste_layer_norm_lstm").empty()) GTEST_SKIP() << "RONDO_CASES is not set";
    const HasteCase haste(case_folder("haste_layer_norm_lstm"));
    const size_t steps = haste.size("T"), batch = haste.size("N"), hidden = haste.size("H");
    const auto tensor = [&](const char* name, const TensorShape& shape) {
        return HostTensor(shape, dtype::Float64(), haste.values(name));
    };
    const TensorShape state{1, batch, hidden}, sequence{steps, batch, hidden};
    Scenario scenario{.param = param::LayerNormLSTM{.hidden_size = static_cast<uint32_t>(hidden),
                                                    .zoneout = static_cast<float>(haste.number("zoneout")),
                                                    .eps = haste.number("eps")},
                      .inputs = {{X, tensor("x", {steps, batch, haste.size("I")})},
                                 {HX, tensor("h0", state)},
                                 {CX, tensor("c0", state)},
                                 {DY, tensor("dy", sequence)},
                                 {DCY, tensor("dcy", state)},
                                 {WEIGHTS, {{haste.flat("").size()}, dtype::Float64(), haste.flat("")}}},
                      .zoneout_mask = tensor("mask", sequence),
                      .with_backward = true};
    Checker(*m_handle).inspect(scenario, [&](const Values& results) {
        for (const auto& [role, name] :
             {std::pair{Y, "y"}, {CY, "cy"}, {DX, "dx"}, {DHX, "dh0"}, {DCX, "dc0"}}) {
            EXPECT_LE(relative_error(results.at(role).values, haste.values(name)), 1e-10) << name;
        }
        EXPECT_LE(relative_error(results.at(DWEIGHTS).values, haste.flat("d")), 1e-10);
    });

    scenario = {inferring(scenario.param), scenario.inputs};
    Checker(*m_handle).inspect(scenario, [&](const Values& results) {
        EXPECT_LE(relative_error(results.at(Y).values, haste.values("y_inference")), 1e-7);
        EXPECT_LE(relative_error(results.at(CY).values, haste.values("cy_inference")), 1e-7);
    });
}

}  // namespace
}  // namespace rondo::test
