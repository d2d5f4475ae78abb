#pragma once

#include "cuda/context.h"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

/// In one launch: packs each lane's weights and biases, copies in its states, and starts its Progress.
void prepare(const Context& context, Format format, const Job& job);

}  // namespace rondo::cuda::tiled
