#include "recurrent_param.h"

#include <strings.h>

#include <algorithm>
#include <span>

namespace rondo::ort {
namespace {

using param::Activation;
using Kind = param::ActivationKind;

struct KnownActivation {
    const char* name;
    Kind kind;
    int coefficients = 0;
    /// The defaults of the ONNX operator of that name. ScaledTanh has none.
    std::optional<float> alpha = {}, beta = {};
};

constexpr KnownActivation kActivations[] = {{"Relu", Kind::RELU},
                                            {"Tanh", Kind::TANH},
                                            {"Sigmoid", Kind::SIGMOID},
                                            {"Affine", Kind::AFFINE, 2, 1, 0},
                                            {"LeakyRelu", Kind::LEAKY_RELU, 1, 0.01F},
                                            {"ThresholdedRelu", Kind::THRESHOLDED_RELU, 1, 1},
                                            {"ScaledTanh", Kind::SCALED_TANH, 2},
                                            {"HardSigmoid", Kind::HARD_SIGMOID, 2, 0.2F, 0.5F},
                                            {"Elu", Kind::ELU, 1, 1},
                                            {"Softsign", Kind::SOFTSIGN},
                                            {"Softplus", Kind::SOFTPLUS}};

/// Each activation that takes a coefficient consumes the next one of its list.
class ActivationReader {
public:
    explicit ActivationReader(const Attributes& attributes)
        : m_alphas(attributes.activation_alpha), m_betas(attributes.activation_beta) {}

    /// Exporters differ in their capitals, which ONNX Runtime ignores too.
    Activation next(const std::string& name) {
        const auto* known = std::ranges::find_if(kActivations, [&](const KnownActivation& each) {
            return strcasecmp(each.name, name.c_str()) == 0;
        });
        if (known == std::end(kActivations)) fail("activations: ONNX defines no '", name, "'");
        return {known->kind, known->coefficients >= 1 ? take(m_alphas, known->alpha, "alpha", name) : 0,
                known->coefficients == 2 ? take(m_betas, known->beta, "beta", name) : 0};
    }

private:
    static float take(std::span<const float>& list, std::optional<float> otherwise, const char* coefficient,
                      const std::string& name) {
        if (!list.empty()) return std::exchange(list, list.subspan(1)).front();
        if (!otherwise) fail("activation_", coefficient, ": ", name, " needs one, and has no default");
        return *otherwise;
    }

    std::span<const float> m_alphas, m_betas;
};

/// `fields` has the first direction's and then the second's.
void set_activations(const Attributes& attributes, bool bidirectional,
                     const std::vector<Activation*>& fields) {
    const std::vector<std::string>& names = attributes.activations;
    if (names.empty()) return;
    const size_t count = fields.size() / (bidirectional ? 1 : 2);
    // An RNN's default has two names, whatever its direction.
    const bool has_spare = fields.size() == 2 && names.size() == 2;
    if (names.size() != count && !has_spare) fail("activations: expected ", count, ", got ", names.size());
    ActivationReader reader(attributes);
    for (size_t index = 0; index < count; ++index) *fields[index] = reader.next(names[index]);
}

template <class Param>
Param common_param(const Node& node) {
    const Attributes& attributes = node.attributes;
    Param param{.bidirectional = attributes.direction == "bidirectional",
                .bias = node.has_input(kB),
                .fwd_mode = param::FwdMode::INFERENCE,
                .reverse = attributes.direction == "reverse"};
    if (!param.bidirectional && !param.reverse && attributes.direction != "forward")
        fail("direction: expected forward, reverse or bidirectional, got '", attributes.direction, "'");
    if (attributes.layout != 0 && attributes.layout != 1)
        fail("layout: expected 0 or 1, got ", attributes.layout);
    param.clip = attributes.clip.value_or(param.clip);
    return param;
}

}  // namespace

param::RNN rnn_param(const Node& node) {
    auto param = common_param<param::RNN>(node);
    param.activation.kind = Kind::TANH;
    set_activations(node.attributes, param.bidirectional, {&param.activation, &param.reverse_activation});
    return param;
}

param::GRU gru_param(const Node& node) {
    auto param = common_param<param::GRU>(node);
    param.linear_before_reset = node.attributes.linear_before_reset != 0;
    set_activations(node.attributes, param.bidirectional,
                    {&param.gate_activation, &param.candidate_activation, &param.reverse_gate_activation,
                     &param.reverse_candidate_activation});
    return param;
}

param::LSTM lstm_param(const Node& node) {
    auto param = common_param<param::LSTM>(node);
    param.peephole = node.has_input(kP);
    param.input_forget = node.attributes.input_forget != 0;
    set_activations(node.attributes, param.bidirectional,
                    {&param.gate_activation, &param.candidate_activation, &param.cell_activation,
                     &param.reverse_gate_activation, &param.reverse_candidate_activation,
                     &param.reverse_cell_activation});
    return param;
}

}  // namespace rondo::ort
