#pragma once

#include "cuda/tiled/tiling_search.h"

namespace rondo::cuda::tiled {

TilingPlan priced(const recurrent::Problem& problem, const Tiling& tiling, int blocks);

}  // namespace rondo::cuda::tiled
