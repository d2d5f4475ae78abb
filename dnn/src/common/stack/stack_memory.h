#pragma once

#include <vector>

#include "common/stack/schedule.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent {

/// One lane's scratch. A region that the problem does not need is empty.
struct LaneMemory {
    std::array<Region, kWeightKinds> padded_weights;
    /// A chunk of the layer's input, and of its gradient, as a product can take it.
    Region staged_input, staged_dx;
    Region staged_dy;
    /// A chunk of x·weight_ih, or of GradientRows.
    Region gates;
    Region controls;
    Region zoneout_mask;
    /// The states between chunks, in the real dtype.
    Region h, c;
    /// Sums over chunks of each matrix's gradient, in the real dtype.
    std::array<Region, kWeightKinds> matrix_sums;
    /// Partial sums of GradientRows, and the scratch that folds them to one row.
    Region row_sums, folded_row_sums;
};

/// Where everything in a stack's workspace lives.
struct StackMemory {
    /// A fold sums about this many rows into each of its own.
    static constexpr int64_t kFoldRatio = 32;

    StackMemory(const Problem& problem, const Schedule& schedule, const Sweeper::Needs& needs,
                const Primitives& primitives);

    DType storage;
    /// The bulk products are too small to fill a device alone, so those of one wave run side by side.
    bool side_by_side = false;
    std::vector<LaneMemory> lanes;
    /// Whole sequences between layers, used in turn.
    std::vector<Region> between_layers;
    int64_t between_width = 0;
    int64_t row_sum_count = 0;
    Region sweeper, matmul;
    size_t bytes = 0;
};

/// Whether the last layer can write y itself.
inline bool writes_y_directly(const Problem& problem, DType storage) {
    return !problem.sums_directions && problem.dtype == storage;
}

}  // namespace rondo::recurrent
