#pragma once

#include "common/device/primitives.h"

namespace rondo::cuda {

/// Microseconds beyond a launch, for whichever kernel runs it. Fitted on an H200.
double product_cost(const Matmul& product, int multiprocessors);

}  // namespace rondo::cuda
