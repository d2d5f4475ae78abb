#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

/// No gates where the model lacks the weight.
Extent extent_of(const Model& model, int layer, int kind) {
    const int64_t gates = model.shape().gates;
    const int64_t hidden = model.hidden_size;
    const bool norms = model.cell == CellKind::LAYER_NORM_LSTM;
    switch (kind) {
        case kInputWeight: return {gates, hidden, model.layer_input_size(layer)};
        case kRecurrentWeight: return {gates, hidden, model.state_size()};
        case kInputBias: return {model.bias ? gates : 0, model.input_bias_rows, hidden};
        case kRecurrentBias: return {model.bias ? gates : 0, model.recurrent_bias_rows, hidden};
        case kProjection: return {model.proj_size != 0 ? 1 : 0, model.proj_size, hidden};
        case kPeepholeWeight: return {model.peephole ? kPeepholes : 0, 1, hidden};
        case kGammaInput:
        case kGammaRecurrent: return {norms ? gates : 0, 1, hidden};
        default: return {norms ? 1 : 0, 1, hidden};
    }
}

}  // namespace

WeightShape::WeightShape(const Model& model, int layer, int kind)
    : m_kind(kind),
      m_is_matrix(kind == kInputWeight || kind == kRecurrentWeight || kind == kProjection),
      m_extent(extent_of(model, layer, kind)) {}

Extent WeightShape::padded_extent() const {
    return {m_extent.steps, m_is_matrix ? padded(m_extent.rows) : m_extent.rows, padded(m_extent.columns)};
}

TensorShape WeightShape::public_shape() const {
    if (!exists()) return {};
    const size_t columns = m_extent.columns;
    const size_t lines = m_extent.steps * m_extent.rows;
    return m_is_matrix || m_kind == kPeepholeWeight ? TensorShape{lines, columns}
                                                    : TensorShape{lines * columns};
}

View WeightShape::view(std::byte* data, DType dtype, const Extent& extent) const {
    if (m_is_matrix) return View::dense(data, dtype, extent.rows, extent.columns);
    // A vector's rows are batch rows, which lie outside its gates; a single one serves the whole batch.
    return {data, extent.columns, extent.rows == 1 ? 0 : extent.steps * extent.columns, 1, dtype.enumv()};
}

Transfer WeightShape::padding(std::byte* padded, DType storage, std::byte* dense, DType dtype) const {
    return {.destination = padded_view(padded, storage),
            .extent = padded_extent(),
            .source = dense_view(dense, dtype),
            .valid = m_extent};
}

TensorLayout flat_layout(const Model& model) {
    size_t elements = 0;
    for_each_weight(model,
                    [&](int, int, const WeightShape& shape) { elements += shape.extent().elements(); });
    const size_t rows = model.shape().gates * model.hidden_size;
    return {elements % rows == 0 ? TensorShape{rows, elements / rows} : TensorShape{elements}, model.dtype};
}

std::vector<WeightSet> split_flat(const Model& model, void* flat) {
    std::vector<WeightSet> sets(model.sweeps());
    if (flat == nullptr) return sets;
    auto* next = static_cast<std::byte*>(flat);
    for_each_weight(model, [&](int sweep, int kind, const WeightShape& shape) {
        sets[sweep][kind] = next;
        next += model.dtype.size(shape.extent().elements());
    });
    return sets;
}

}  // namespace rondo::recurrent
