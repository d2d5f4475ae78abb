#pragma once

#include <optional>

#include "cuda/context.h"
#include "cuda/phased/job.h"

namespace rondo::cuda::phased {

/// The cheapest way to run the problem's directions side by side, if any fits the GPU.
std::optional<Division> divide(const Context& context, const recurrent::Problem& problem,
                               const StepPlan& plan);

}  // namespace rondo::cuda::phased
