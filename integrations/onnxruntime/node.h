// What the provider knows of a node, from the graph when it claims it and again when it makes its kernel.
#pragma once

#include <optional>

#include "api.h"
#include "rondo/dtype.h"

namespace rondo::ort {

/// Those of all four operators, with the specification's defaults.
struct Attributes {
    std::optional<int64_t> hidden_size;
    std::string direction = "forward";
    int64_t layout = 0;
    std::optional<float> clip;
    int64_t linear_before_reset = 0;
    int64_t input_forget = 0;
    std::vector<std::string> activations;
    std::vector<float> activation_alpha, activation_beta;

    int64_t axis = -1;
    float epsilon = 1e-5F;
    int64_t stash_type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
};

struct Node {
    explicit Node(Ort::ConstNode node);
    /// Leaves out `activations`, since a kernel cannot read a list of strings in ONNX Runtime 1.24.
    explicit Node(Ort::ConstKernelInfo info);

    bool has_input(size_t index) const { return index < inputs.size() && !inputs[index].empty(); }
    bool has_output(size_t index) const { return index < outputs.size() && !outputs[index].empty(); }
    /// Such as "LSTM node 'encoder'". It is unique within one graph.
    std::string label() const;

    std::string type, name;
    /// An empty name marks one that is left out.
    std::vector<std::string> inputs, outputs;
    /// The first input's.
    DType dtype;
    Attributes attributes;
};

}  // namespace rondo::ort
