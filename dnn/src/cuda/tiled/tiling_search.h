#pragma once

#include <vector>

#include "cuda/context.h"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

struct TilingPlan {
    Tiling tiling;
    int blocks;
    /// Microseconds.
    double run_cost, step_cost;
};

/// Every way to run one layer. `input_depth` is the padded width of x, or 0 if its product is given.
std::vector<TilingPlan> possible_tilings(const Context& context, const recurrent::Problem& problem,
                                         int input_depth);

}  // namespace rondo::cuda::tiled
