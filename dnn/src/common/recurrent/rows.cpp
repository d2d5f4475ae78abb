#include "common/recurrent/rows.h"

#include <utility>

namespace rondo::recurrent {

SavedRow::SavedRow(const Model& model) {
    const int64_t plane = padded(model.hidden_size);
    const auto append = [&](bool present, int64_t columns) {
        return std::exchange(width, width + (present ? columns : 0));
    };
    append(true, model.shape().saved * plane);
    inner = append(model.proj_size != 0 || model.cell == CellKind::RESET_BEFORE_GRU, plane);
    previous_c = append(model.shape().has_cell_state, plane);
    previous_h = append(true, padded(model.state_size()));
    statistics = append(model.cell == CellKind::LAYER_NORM_LSTM, kPack);
}

GradientRow::GradientRow(const Model& model) {
    const int64_t plane = padded(model.hidden_size);
    const auto append = [&](WeightKind kind, int64_t columns) {
        column[kind] = std::exchange(width, width + columns);
    };
    append(kInputWeight, model.gates_width());
    if (!model.shape().adds_sums) append(kRecurrentWeight, model.gates_width());
    column[kRecurrentBias] = column[kRecurrentWeight];
    if (model.proj_size != 0) append(kProjection, padded(model.proj_size));
    if (model.peephole) append(kPeepholeWeight, kPeepholes * plane);
    if (model.cell != CellKind::LAYER_NORM_LSTM) return;
    for (const WeightKind kind : {kInputBias, kGammaInput, kGammaRecurrent})
        append(kind, model.gates_width());
    for (const WeightKind kind : {kGammaCell, kBetaCell}) append(kind, plane);
    column[kRecurrentBias] = column[kInputBias];
}

Reserve::Reserve(const Problem& problem, DType storage)
    : m_storage(storage),
      m_steps(problem.steps),
      m_batch(problem.batch),
      m_saved_width(SavedRow(problem).width),
      m_output_width(padded(problem.directions * problem.state_size())) {
    MemoryPlan plan;
    m_saved = plan.book(problem.sweeps() * m_steps * m_batch * m_saved_width, storage);
    m_outputs = plan.book((problem.layers - 1) * m_steps * m_batch * m_output_width, storage);
    m_bytes = plan.bytes();
}

View Reserve::saved(std::byte* reserve, int sweep) const {
    if (reserve == nullptr) return {};
    return View::dense(m_saved.in(reserve), m_storage, m_batch, m_saved_width).from(sweep * m_steps);
}

View Reserve::layer_output(std::byte* reserve, int layer) const {
    return View::dense(m_outputs.in(reserve), m_storage, m_batch, m_output_width).from(layer * m_steps);
}

}  // namespace rondo::recurrent
