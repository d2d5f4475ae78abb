// Weights in panels. They keep the tensors' dtype, so that 16-bit weights take half the cache.
#pragma once

#include <vector>

#include "cpu/context.h"
#include "cpu/recurrent/sweep_job.h"

namespace rondo::cpu {

/// One layer and direction's forward weights.
class PackedLayer {
public:
    /// By WeightKind, indexed (gate, row, column).
    using Sources = std::array<View, recurrent::kPeepholeWeight + 1>;

    /// Without `matrices`, only the biases and peepholes are packed.
    PackedLayer(const recurrent::Model& model, int layer, int lanes, bool matrices = true);

    size_t bytes() const { return m_memory.bytes(); }
    const Panels& panels() const { return m_panels; }
    SweepWeights in(std::byte* base) const;
    void pack(const Context& context, const Sources& sources, Range panels, std::byte* base) const;

private:
    Panels m_panels;
    DType m_dtype;
    int64_t m_input_size;
    MemoryPlan m_memory;
    Region m_input, m_recurrent, m_input_bias, m_recurrent_bias, m_peepholes;
};

/// Prepared weights: every sweep's PackedLayer in turn.
class PackedModel {
public:
    PackedModel(const recurrent::Model& model, int lanes, bool matrices = true)
        : m_model(model), m_first(model, 0, lanes, matrices), m_deeper(model, 1, lanes, matrices) {}

    const PackedLayer& layer(int sweep) const { return sweep < m_model.directions ? m_first : m_deeper; }
    size_t offset(int sweep) const;
    size_t bytes() const { return offset(m_model.sweeps()); }
    void pack_padded(const Context& context, const std::vector<recurrent::WeightSet>& padded,
                     std::byte* base) const;

private:
    recurrent::Model m_model;
    PackedLayer m_first, m_deeper;
};

/// Backward's weight_hh, whose depth runs over (vector of units, gate, lane) as its operand does.
void pack_for_backward(const Context& context, const View& weight, int gates, const Panels& all, Range panels,
                       const PanelWeights& packed);

}  // namespace rondo::cpu
