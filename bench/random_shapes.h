#pragma once

#include <vector>

#include "bench/shapes.h"

namespace rondo::bench {

/// Shapes that nobody tuned to, named cell_TxNxIxH_LxD. A seed gives the same ones on every machine.
std::vector<Shape> random_shapes(uint32_t count, uint64_t seed);

}  // namespace rondo::bench
