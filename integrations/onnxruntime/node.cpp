#include "node.h"

#include <algorithm>

#include "tensor.h"

namespace rondo::ort {
namespace {

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

/// Each leaves `value` alone if the node lacks the attribute, and says whether it had it.
template <class T>
bool read(Ort::ConstNode node, const char* name, T& value) {
    Ort::ConstOpAttr attribute;
    if (!node.GetAttributeByName(name, attribute).IsOK() || attribute == nullptr) return false;
    if constexpr (kIsList<T>) {
        Ort::ThrowOnError(attribute.GetValueArray(value));
    } else {
        Ort::ThrowOnError(attribute.GetValue(value));
    }
    return true;
}

template <class T>
bool read(Ort::ConstKernelInfo info, const char* name, T& value) {
    try {
        if constexpr (kIsList<T>) {
            value = info.GetAttributes<typename T::value_type>(name);
        } else {
            value = info.GetAttribute<T>(name);
        }
        return true;
    } catch (const Ort::Exception&) {  // its only way to say that there is none
        return false;
    }
}

Attributes attributes_of(auto source) {
    Attributes all;
    if (int64_t size = 0; read(source, "hidden_size", size)) all.hidden_size = size;
    if (float bound = 0; read(source, "clip", bound)) all.clip = bound;
    read(source, "direction", all.direction);
    read(source, "layout", all.layout);
    read(source, "linear_before_reset", all.linear_before_reset);
    read(source, "input_forget", all.input_forget);
    read(source, "activation_alpha", all.activation_alpha);
    read(source, "activation_beta", all.activation_beta);
    read(source, "axis", all.axis);
    read(source, "epsilon", all.epsilon);
    read(source, "stash_type", all.stash_type);
    return all;
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
    std::vector<std::string> names(values.size());
    std::ranges::transform(values, names.begin(),
                           [](Ort::ConstValueInfo value) { return value != nullptr ? value.GetName() : ""; });
    return names;
}

DType element_dtype(const auto& type) { return dtype_of(type.GetTensorTypeAndShapeInfo().GetElementType()); }

}  // namespace

Node::Node(Ort::ConstNode node)
    : type(node.GetOperatorType()),
      name(node.GetName()),
      inputs(names_of(node.GetInputs())),
      outputs(names_of(node.GetOutputs())),
      dtype(element_dtype(node.GetInputs().front().TypeInfo())),
      attributes(attributes_of(node)) {
    read(node, "activations", attributes.activations);
}

Node::Node(Ort::ConstKernelInfo info)
    : type(info.GetOperatorType()),
      name(info.GetNodeName()),
      inputs(info.GetInputCount()),
      outputs(info.GetOutputCount()),
      dtype(element_dtype(info.GetInputTypeInfo(0))),
      attributes(attributes_of(info)) {
    for (size_t index = 0; index < inputs.size(); ++index) inputs[index] = info.GetInputName(index);
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index] = info.GetOutputName(index);
}

std::string Node::label() const {
    const auto output = std::ranges::find_if_not(outputs, &std::string::empty);
    if (!name.empty() || output == outputs.end()) return text(type, " node '", name, "'");
    return text(type, " node with output '", *output, "'");
}

}  // namespace rondo::ort
