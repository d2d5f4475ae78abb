#pragma once

#include <vector>

#include "common/stack/bulk_order.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent {

/// One lane's scratch. A region that the problem does not need is empty.
struct LaneMemory {
    std::array<Region, kWeightKinds> padded_weights;
    /// A chunk of the layer's input as a product can take it.
    Region staged_input;
    /// A chunk of the output's gradient for the sweep, and then one of the input's. It may be `staged_input`.
    Region staged_gradient;
    /// A chunk of x·weight_ih, or of GradientRows.
    Region gates;
    Region controls;
    Region zoneout_mask;
    /// The states between chunks, or a deferred product of the state, in the real dtype.
    Region h, c;
    /// The weights' gradients, padded.
    std::array<Region, kWeightKinds> weight_sums;
    /// Partial sums of GradientRows, and the scratch that folds them to one row.
    Region row_sums, folded_row_sums;
};

/// Where everything in a stack's workspace lives.
struct StackMemory {
    /// A fold sums about this many rows into each of its own.
    static constexpr int64_t kFoldRatio = 32;

    StackMemory(const Problem& problem, const Schedule& schedule, const Sweeper::Needs& needs,
                const Primitives& primitives);

    /// Of a buffer whose rows have this padded width. It never shrinks as that grows.
    int64_t pitch(int64_t width) const;

    DType storage;
    BulkOrder order;
    std::vector<LaneMemory> lanes;
    /// Whole sequences between layers, used in turn.
    std::vector<Region> between_layers;
    int64_t between_width = 0;
    /// 0 if the GradientRows are few enough for one fold.
    int64_t row_sum_count = 0;
    Region sweeper;
    /// The products' scratch, and each branch's share of it.
    Region matmul;
    std::array<Region, Primitives::kMostBranches> branch_matmul;
    size_t bytes = 0;
};

/// What products sum a matrix's gradient in. In the caller's own dtype, only padding takes a copy.
inline DType matrix_sum_dtype(DType storage, bool chunked) { return chunked ? real_dtype(storage) : storage; }

/// Whether the last layer can write y itself.
inline bool writes_y_directly(const Problem& problem, DType storage) {
    return !problem.sums_directions && problem.dtype == storage;
}

}  // namespace rondo::recurrent
