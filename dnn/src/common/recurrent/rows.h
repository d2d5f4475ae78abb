// What one step of one batch row stores, in the reserve and in backward's scratch.
#pragma once

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// A single step's `gates` output is this many of a saved row's first planes.
constexpr int64_t kGatePlanes = 4;

/// Columns of a saved row. The cell's own values come first, one padded plane each.
struct SavedRow {
    /// The operand of the cell's second product: h before its projection, or a reset-before GRU's r·h.
    int64_t inner = 0;
    /// The states that entered the step. With them, backward needs no other step and no y.
    int64_t previous_c = 0;
    int64_t previous_h = 0;
    /// LayerNormLSTM's statistics, in the real dtype.
    int64_t statistics = 0;
    int64_t width = 0;

    SavedRow() = default;
    explicit SavedRow(const Model& model);
};

/// Columns of a gradient row: per weight, what is multiplied or summed over all rows to give its gradient.
struct GradientRow {
    int64_t column[kWeightKinds] = {};
    int64_t width = 0;

    GradientRow() = default;
    explicit GradientRow(const Model& model);
};

/// The reserve's format, which all of a backend's algorithms share.
class Reserve {
public:
    /// The alignment asked of the caller's pointer.
    static constexpr size_t kAlignment = 16;

    Reserve(const Problem& problem, DType storage);

    size_t bytes() const { return m_bytes; }
    View saved(std::byte* reserve, int sweep) const;
    /// Both directions side by side, before dropout. The last layer has none.
    View layer_output(std::byte* reserve, int layer) const;

private:
    DType m_storage;
    int64_t m_steps, m_batch, m_saved_width, m_output_width;
    Region m_saved, m_outputs;
    size_t m_bytes;
};

}  // namespace rondo::recurrent
