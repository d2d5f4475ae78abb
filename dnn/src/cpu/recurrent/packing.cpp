#include "cpu/recurrent/packing.h"

#include "common/recurrent/weights.h"

namespace rondo::cpu {

using namespace recurrent;

namespace {

View panel_view(const PanelWeights& weights, const Panels& panels, int64_t panel) {
    return View::dense(weights.data, DType(weights.dtype), weights.depth, panels.width).from(panel);
}

/// `source` is indexed (gate, depth, unit).
void pack_panel(const Context& context, const View& source, const Panels& panels, int64_t panel,
                const PanelWeights& packed) {
    if (packed.data == nullptr) return;
    const int64_t first = panel * panels.units;
    const int64_t units = std::min(panels.units, panels.hidden - first);
    for (int64_t gate = 0; gate < panels.passes * panels.gates; ++gate) {
        const View target = panel_view(packed, panels, gate / panels.gates * panels.count + panel);
        context.copy({target.from(0, 0, gate % panels.gates * panels.units), source.from(gate, 0, first),
                      packed.depth, units, panels.units});
    }
}

View transposed(View matrix) {
    std::swap(matrix.row_stride, matrix.column_stride);
    return matrix;
}

PanelWeights as_one_row(float* bias) { return {reinterpret_cast<std::byte*>(bias), DTypeEnum::Float32, 1}; }

}  // namespace

PackedLayer::PackedLayer(const Model& model, int layer, int lanes, bool matrices)
    : m_panels(Panels::forward(model, lanes)),
      m_dtype(model.dtype),
      m_input_size(model.layer_input_size(layer)) {
    const int64_t columns = m_panels.passes * m_panels.count * m_panels.width;
    m_input = m_memory.book(matrices ? columns * m_input_size : 0, m_dtype);
    m_recurrent = m_memory.book(matrices ? columns * m_panels.hidden : 0, m_dtype);
    m_input_bias = m_memory.book(columns, dtype::Float32());
    m_recurrent_bias = m_memory.book(columns, dtype::Float32());
    m_peepholes = m_memory.book(model.peephole ? kPeepholes * m_panels.count * lanes : 0, dtype::Float32());
}

SweepWeights PackedLayer::in(std::byte* base) const {
    return {{m_input.in(base), m_dtype.enumv(), m_input_size},
            {m_recurrent.in(base), m_dtype.enumv(), m_panels.hidden},
            reinterpret_cast<float*>(m_input_bias.in(base)),
            reinterpret_cast<float*>(m_recurrent_bias.in(base)),
            reinterpret_cast<float*>(m_peepholes.in(base))};
}

void PackedLayer::pack(const Context& context, const Sources& sources, Range panels, std::byte* base) const {
    const SweepWeights packed = in(base);
    const Panels peepholes(m_panels.hidden, kPeepholes, static_cast<int>(m_panels.lanes));
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        pack_panel(context, transposed(sources[kInputWeight]), m_panels, panel, packed.input);
        pack_panel(context, transposed(sources[kRecurrentWeight]), m_panels, panel, packed.recurrent);
        pack_panel(context, sources[kInputBias], m_panels, panel, as_one_row(packed.input_bias));
        pack_panel(context, sources[kRecurrentBias], m_panels, panel, as_one_row(packed.recurrent_bias));
        pack_panel(context, sources[kPeepholeWeight], peepholes, panel, as_one_row(packed.peepholes));
    }
}

size_t PackedModel::offset(int sweep) const {
    const int first = std::min(sweep, m_model.directions);
    return first * m_first.bytes() + (sweep - first) * m_deeper.bytes();
}

void PackedModel::pack_padded(const Context& context, const std::vector<WeightSet>& padded,
                              std::byte* base) const {
    for (int sweep = 0; sweep < m_model.sweeps(); ++sweep) {
        PackedLayer::Sources sources;
        for (int kind = 0; kind < std::ssize(sources); ++kind) {
            sources[kind] = WeightShape(m_model, sweep / m_model.directions, kind)
                                .padded_view(padded[sweep][kind], dtype::Float32());
        }
        layer(sweep).pack(context, sources, {0, m_first.panels().count}, base + offset(sweep));
    }
}

void pack_for_backward(const Context& context, const View& weight, int gates, const Panels& all, Range panels,
                       const PanelWeights& packed) {
    for (int64_t unit = 0, depth = 0; unit < all.hidden; unit += all.lanes) {
        const int64_t rows = std::min(all.lanes, all.hidden - unit);
        for (int gate = 0; gate < gates; ++gate, depth += all.lanes) {
            for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
                const int64_t first = panel * all.units;
                const View block = panel_view(packed, all, panel).from(0, depth);
                context.copy({block, weight.from(gate, unit, first), rows,
                              std::min(all.units, all.hidden - first), all.units});
                if (rows < all.lanes) context.copy({block.from(0, rows), {}, all.lanes - rows, all.units});
            }
        }
    }
}

}  // namespace rondo::cpu
