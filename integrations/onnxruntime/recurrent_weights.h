#pragma once

#include <array>

#include "recurrent_param.h"
#include "rondo/oprs/recurrent_weights.h"
#include "tensor.h"

namespace rondo::ort {

/// A recurrent node's W, R, B and P, once their shapes have been checked.
class NodeWeights {
public:
    static constexpr std::array kInputs{kW, kR, kB, kP};
    /// By RecurrentInput.
    using Tensors = std::array<Tensor, kRecurrentInputs>;

    NodeWeights(const Tensors& tensors, size_t directions, size_t gates, std::optional<int64_t> hidden_size);

    size_t input_size() const { return m_input_size; }
    size_t hidden_size() const { return m_hidden_size; }
    /// One per direction, with the gates in ONNX's order.
    std::vector<LayerWeights> views() const;

private:
    const Tensors& m_tensors;
    size_t m_directions, m_gates, m_input_size, m_hidden_size;
};

/// The constant weights that a kernel has taken over. The runtime offers them one at a time.
class KeptWeights {
public:
    void keep(size_t input, const Tensor& constant);
    /// Absent where none was kept.
    const NodeWeights::Tensors& tensors() const { return m_tensors; }

private:
    NodeWeights::Tensors m_tensors;
    std::array<std::vector<int64_t>, kRecurrentInputs> m_shapes;
    std::array<std::vector<std::byte>, kRecurrentInputs> m_bytes;
};

}  // namespace rondo::ort
