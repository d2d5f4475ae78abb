#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/context.h"
#include "cuda/shared_address.cuh"

namespace rondo::cuda {

/// A thread's inputs for one step, copied ahead into shared memory. A plane that is never requested keeps
/// what it held.
template <class Values, int planes>
struct Prefetched {
    /// Of a warp.
    static constexpr int kRowBytes = planes * kWarpSize * sizeof(Values);

    int address;

    __device__ Values& operator[](int plane) const {
        return shared_at<Values>(address + plane * kWarpSize * sizeof(Values));
    }
    __device__ void request(int plane, const Values& source) const {
        __pipeline_memcpy_async(&(*this)[plane], &source, sizeof(Values));
    }
    __device__ Prefetched of_row(int row) const { return {address + row * kRowBytes}; }
};

}  // namespace rondo::cuda
