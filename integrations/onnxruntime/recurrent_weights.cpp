#include "recurrent_weights.h"

namespace rondo::ort {
namespace {

constexpr size_t kPeepholes = 3;

size_t last_extent(const char* name, const Tensor& matrices) {
    if (matrices.shape.size() != 3) fail(name, ": expected 3 axes, got shape ", shape_text(matrices.shape));
    return matrices.shape.back();
}

}  // namespace

NodeWeights::NodeWeights(const Tensors& tensors, size_t directions, size_t gates,
                         std::optional<int64_t> hidden_size)
    : m_tensors(tensors),
      m_directions(directions),
      m_gates(gates),
      m_input_size(last_extent("W", tensors[kW])),
      m_hidden_size(last_extent("R", tensors[kR])) {
    if (hidden_size && *hidden_size != tensors[kR].shape.back())
        fail("R: expected a last extent of hidden_size, ", *hidden_size, ", got shape ",
             shape_text(tensors[kR].shape));
    const size_t rows = gates * m_hidden_size;
    tensors[kW].expect("W", {directions, rows, m_input_size});
    tensors[kR].expect("R", {directions, rows, m_hidden_size});
    tensors[kB].expect("B", {directions, 2 * rows});
    tensors[kP].expect("P", {directions, kPeepholes * m_hidden_size});
}

std::vector<LayerWeights> NodeWeights::views() const {
    const auto block = [&](RecurrentInput input, size_t index, const TensorShape& shape) {
        return m_tensors[input].as(shape, index * shape.total_nr_elems());
    };
    const size_t rows = m_gates * m_hidden_size;
    std::vector<LayerWeights> all(m_directions);
    for (size_t direction = 0; direction < m_directions; ++direction) {
        all[direction] = {.weight_ih = block(kW, direction, {rows, m_input_size}),
                          .weight_hh = block(kR, direction, {rows, m_hidden_size}),
                          .bias_ih = block(kB, 2 * direction, {rows}),
                          .bias_hh = block(kB, 2 * direction + 1, {rows}),
                          .peephole = block(kP, direction, {kPeepholes, m_hidden_size})};
    }
    return all;
}

void KeptWeights::keep(size_t input, const Tensor& constant) {
    m_shapes[input].assign(constant.shape.begin(), constant.shape.end());
    m_bytes[input].assign(constant.data, constant.data + constant.bytes());
    m_tensors[input].dtype = constant.dtype;
    m_tensors[input].shape = m_shapes[input];
    m_tensors[input].data = m_bytes[input].data();
}

}  // namespace rondo::ort
