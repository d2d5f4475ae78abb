// The order of a step's work, for every sweep that runs these kernels.
#pragma once

#include "common/recurrent/rows.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent::stepwise {

enum class Pointwise : uint8_t { CELL, RESET, PROJECTION };

/// Neighbouring planes of a row's scratch, each `width` values wide.
struct Planes {
    int first, count, width;

    RONDO_INLINE int columns() const { return count * width; }
};

/// A product and a pointwise kernel. Forward runs the product first, and backward the kernel.
struct Stage {
    Pointwise pointwise;
    WeightKind weight;
    /// The weight's first gate to take part.
    int first_gate;
    Planes operand, result;
    /// The result is added to the gradient of h, and not left among the products.
    bool adds_to_h = false;
};

/// A problem's step as a kernel argument. The size limits keep every column within an int.
struct StepPlan {
    static constexpr int kMostStages = 2;
    /// Forward's operand planes: that of the second product, and h. Backward has the gates' gradients, and
    /// after them the gradient of the projected h.
    static constexpr int kInnerOperand = 0, kStateOperand = 1;
    /// LayerNormLSTM's forward keeps two planes of its own after the products.
    static constexpr int kParkedPlanes = 2;

    explicit StepPlan(const Problem& problem);

    /// The units of a row that the stage's kernel works on.
    RONDO_INLINE int kernel_width(int stage) const {
        return backward ? stages[stage].operand.width : stages[stage].result.width;
    }
    /// The stage whose kernel carries h.
    RONDO_INLINE int h_stage() const { return backward ? 0 : stage_count - 1; }

    RONDO_INLINE int cell_stage() const { return stages[0].pointwise == Pointwise::CELL ? 0 : 1; }
    RONDO_INLINE bool spans_rows(int stage) const {
        return cell == CellKind::LAYER_NORM_LSTM && stages[stage].pointwise == Pointwise::CELL;
    }

    /// Whether the cell's kernel can take this many units at once, if all rows are aligned to them.
    bool can_take(int units) const { return has_usual_kernel && hidden_size % units == 0; }

    CellKind cell;
    bool backward, has_usual_kernel, projects, has_cell_state;
    int gates, hidden_size, state_size, plane, state_width;
    int saved_inner = 0, saved_previous_c = 0, saved_previous_h = 0, saved_statistics = 0;
    int gradient_column[kWeightKinds] = {};
    int operand_planes = 0, product_planes = 0;
    int stage_count = 0;
    Stage stages[kMostStages] = {};
};

/// Whether all rows that the kernels touch, but for the states, start on a multiple of `units` elements.
bool rows_aligned_to(const Sweep& sweep, int units);

}  // namespace rondo::recurrent::stepwise
