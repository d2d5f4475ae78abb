#pragma once

#include "common/recurrent/problem.h"
#include "cpu/context.h"

namespace rondo::cpu {

/// The fused forward pass. It takes the stack's schedule, staging and masks, but reads the caller's weights
/// and multiplies the input itself.
std::unique_ptr<recurrent::RecurrentPlan> make_forward_plan(Context& context, Primitives& primitives,
                                                            const recurrent::Problem& problem,
                                                            size_t workspace_limit);

}  // namespace rondo::cpu
