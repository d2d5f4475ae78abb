// Microseconds beyond a launch for the stack's bulk operations, whichever kernel runs them. Fitted on an
// H200.
#pragma once

#include "common/device/primitives.h"

namespace rondo::cuda {

double product_cost(const Matmul& product, int multiprocessors);
double copy_cost(size_t bytes, int multiprocessors);

}  // namespace rondo::cuda
