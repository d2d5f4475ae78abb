#pragma once

#include "common/stack/sweep.h"
#include "cpu/context.h"

namespace rondo::cpu {

/// The fused backward time loop. The shared stack does the bulk products round it.
std::unique_ptr<recurrent::Sweeper> make_backward_sweeper(Context& context,
                                                          const recurrent::Problem& problem);

}  // namespace rondo::cpu
