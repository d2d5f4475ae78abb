#pragma once

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// For T = 0 or N = 0: states and their gradients pass through, and the weights' gradients are zero.
std::unique_ptr<RecurrentPlan> make_empty_plan(Primitives& primitives, const Problem& problem);

}  // namespace rondo::recurrent
