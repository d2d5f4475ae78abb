#pragma once

#include "cuda/layer_norm/tiling_search.h"

namespace rondo::cuda::row_norm {

/// What the GPU holds of a kernel at once.
struct Residency {
    int multiprocessors;
    int blocks_per_multiprocessor;
    int groups;
    int registers_per_thread;
};

/// An estimate of the whole call's time.
double microseconds_of(const Request& request, const Tiling& tiling, const Residency& residency);

}  // namespace rondo::cuda::row_norm
