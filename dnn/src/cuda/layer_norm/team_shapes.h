#pragma once

#include <vector>

#include "cuda/layer_norm/tiling_search.h"

namespace rondo::cuda::row_norm {

/// The ways to spread rows over threads and blocks, given the elements of a thread and the most threads of a
/// block. Their queues and grids are still open.
std::vector<Tiling> team_shapes(const Context& context, const Request& request, int elements,
                                int most_threads);

/// Lays out shared memory as Stage, Team and TeamJoin use it, with `stages` rows in each thread's queue.
void lay_out_shared_memory(const Request& request, Tiling& tiling, int stages);

}  // namespace rondo::cuda::row_norm
