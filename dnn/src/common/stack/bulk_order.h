#pragma once

#include "common/stack/schedule.h"

namespace rondo::recurrent {

/// What follows a backward sweep, the longest first.
enum BackwardBranch : uint8_t {
    kOfInputWeight,
    kOfRecurrentWeights,
    kOfVectors,
    kOfInput,
    kOfState,
    kBackwardBranches
};
static_assert(kBackwardBranches <= Primitives::kMostBranches);

/// How the bulk operations of a wave share the device. By default they run in turn.
struct BulkOrder {
    BulkOrder(const Problem& problem, const Schedule& schedule, const Primitives& primitives);

    /// A backward wave's products are one group, which writes the gradients where they are wanted.
    bool grouped = false;
    /// False if the only vectors are plain biases, which that group sums.
    bool folds_vectors = true;
    /// A backward wave has so little work that launches are its cost, so all its branches are flushed as one.
    bool together = false;
    /// The branches run side by side.
    bool side_by_side = false;
    /// The scratch that their products then have in all.
    size_t most_branch_bytes = 0;
    /// The input and its gradient take turns in one staging region.
    bool shares_staging = true;
    /// The most rows that the last fold of the vectors' gradients takes.
    int64_t last_fold_rows = 64;
};

}  // namespace rondo::recurrent
