// Microseconds beyond a launch for the stack's bulk operations, whichever kernel runs them. Fitted on an
// H200.
#pragma once

#include "common/device/primitives.h"

namespace rondo::cuda {

double product_cost(const Matmul& product, int multiprocessors);
double copy_cost(size_t bytes, int multiprocessors);
/// Of reading, at every step, the part of these weights that L2 cannot keep.
double uncached_cost(double weight_bytes);

}  // namespace rondo::cuda
