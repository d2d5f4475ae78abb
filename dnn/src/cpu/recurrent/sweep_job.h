// What the fused kernels are told about one sweep.
#pragma once

#include "common/recurrent/rows.h"
#include "common/stack/sweep.h"
#include "cpu/kernels.h"

namespace rondo::cpu {

/// The columns of a product's result, cut so that a panel holds all that its hidden units need: one vector
/// of units with each of their gates, or several vectors if there is one sum per unit.
struct Panels {
    static Panels forward(const recurrent::Model& model, int lanes) {
        const int gates = model.shape().gates;
        const bool apart = model.cell == recurrent::CellKind::RESET_BEFORE_GRU;
        return {model.hidden_size, apart ? 1 : gates, lanes, apart ? gates : 1};
    }

    Panels(int64_t hidden_size, int sums_per_unit, int vector_lanes, int pass_count = 1)
        : passes(pass_count),
          hidden(hidden_size),
          gates(sums_per_unit),
          lanes(vector_lanes),
          units(gates == 1 ? kPanelVectors * lanes : lanes),
          width(gates * units),
          count(ceil_div(hidden, units)),
          total_vectors(gates * ceil_div(hidden, lanes)) {}

    /// Only the last panel may have fewer than its width holds.
    int64_t vectors(int64_t panel) const {
        const int64_t full = gates == 1 ? kPanelVectors : gates;
        return panel == count - 1 ? total_vectors - panel * full : full;
    }
    int64_t pass_width() const { return total_vectors * lanes; }
    int64_t total_width() const { return passes * pass_width(); }

    /// Where one gate's product needs another gate's result, each gate has a pass over panels of its own.
    /// The other members describe one pass.
    int64_t passes;
    int64_t hidden, gates, lanes;
    /// The hidden units and the columns of one panel.
    int64_t units, width;
    int64_t count, total_vectors;
};

/// A matrix, indexed (panel, depth, column), or else as the caller holds it.
struct PanelWeights {
    std::byte* data = nullptr;
    DTypeEnum dtype = DTypeEnum::Invalid;
    int64_t depth = 0;

    int64_t element_bytes() const { return dtype == DTypeEnum::Float32 ? 4 : 2; }
};

struct SweepWeights {
    PanelWeights input, recurrent;
    /// In the panels' order of columns.
    float* input_bias = nullptr;
    float* recurrent_bias = nullptr;
    /// Indexed (panel, peephole, unit).
    float* peepholes = nullptr;
};

/// What all of a plan's sweeps have in common.
struct SweepShape {
    recurrent::CellKind cell;
    Panels panels;
    /// The columns of the recurrent product's operand that one panel's units give.
    int64_t panel_depth;
    int64_t operand_pitch, state_pitch;
    recurrent::SavedRow saved_row;
    recurrent::GradientRow gradient_row;
    /// False where the steps are too few to repay packing.
    bool packed = true;
    /// The input's products are computed for a whole chunk before its steps.
    bool hoists = false;
    /// Each pass over the weights serves two steps. See simd/recurrence.h.
    bool looks_ahead = false;
    /// Otherwise the cell has a clip, peepholes or other activations.
    bool usual_functions = true;

    /// The parts of a step, each of which needs all units of the one before.
    int64_t phases() const { return panels.passes > 1 ? 2 : 1; }
};

/// A reset-before GRU's sums for r and z, and then r·h.
constexpr int64_t kHeldPlanes = 3;

/// Scratch that is indexed by batch row, except that each share's rows have their two turns side by side.
struct SweepScratch {
    /// (turn, row, column): h, or the gradients of the recurrent sums.
    float* operands;
    /// (panel, turn, row, column): the sums so far, when looking ahead.
    float* partial_sums;
    /// (plane, row, unit) for each share's rows: what a step's first phase leaves for its second.
    float* held;
    /// The cell state or its gradient.
    float* c;
    /// Backward: the gradient of h that does not pass through weight_hh, and the last step's operand.
    float* h;
    float* last_operand;
};

struct SweepJob {
    const SweepShape* shape;
    /// Forward's inputs are x itself.
    const recurrent::Sweep* sweep = nullptr;
    SweepScratch scratch;
    SweepWeights weights;
    /// The hoisted products.
    View projected;
    /// Of earlier calls. A stream of single steps then also walks the panels up and down in alternation.
    int64_t earlier_turns = 0;
};

/// One thread's part of a sweep.
struct Share {
    Range rows, panels;
};

inline float* operand_of(const SweepJob& job, Range rows, int64_t turn) {
    return job.scratch.operands + (2 * rows.begin + (turn & 1) * rows.size()) * job.shape->operand_pitch;
}

}  // namespace rondo::cpu
