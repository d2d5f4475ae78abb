// A ring of stages in shared memory, which a producer fills and warps empty, with an mbarrier each way.
#pragma once

#include <cuda/ptx>

#include "cuda/platform.cuh"

namespace rondo::cuda {

namespace ptx = ::cuda::ptx;

/// A place in the ring.
template <int kStages>
struct Cursor {
    int stage = 0;
    unsigned lap = 0;

    __device__ void advance() {
        if (++stage == kStages) {
            stage = 0;
            ++lap;
        }
    }

    __device__ void skip(int steps) {
        lap += (stage + steps) / kStages;
        stage = (stage + steps) % kStages;
    }
};

__device__ inline void wait_for_lap(uint64_t& barrier, unsigned lap) {
    while (!ptx::mbarrier_try_wait_parity(&barrier, lap & 1)) {
    }
}

/// Tells the producer that the warp is done with a stage.
__device__ inline void release(uint64_t& empty) {
    if (threadIdx.x % kWarpSize == 0) ptx::mbarrier_arrive(&empty);
}

}  // namespace rondo::cuda
