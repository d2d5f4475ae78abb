// The phased sweep's cost model, in microseconds.
#pragma once

#include "cuda/phased/job.h"

namespace rondo::cuda::phased {

/// The part of a step that depends on how one stage is tiled. The division's sharings must be set.
double tiling_cost(const StepPlan& plan, const Division& division, int stage, const Tiling& tiling,
                   int lanes);
double step_cost(const StepPlan& plan, const Division& division, int lanes);
/// A launch, and loading the weights.
double start_cost(const Division& division);

}  // namespace rondo::cuda::phased
