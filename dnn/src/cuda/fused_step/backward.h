#pragma once

#include <memory>

#include "common/stack/sweep.h"
#include "cuda/context.h"

namespace rondo::cuda::fused_step {

/// The cell's part of a single backward step, for a schedule that defers the state's product.
std::unique_ptr<recurrent::Sweeper> make_backward_sweeper(const Context& context,
                                                          const recurrent::Problem& problem);

}  // namespace rondo::cuda::fused_step
