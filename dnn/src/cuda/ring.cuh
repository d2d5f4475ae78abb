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

/// Calls fill(index, stage) for each index from `first` up to `end`, once the next stage is free.
template <int kStages>
__device__ __forceinline__ void fill_stages(Cursor<kStages>& cursor, uint64_t (&empty)[kStages], int first,
                                            int end, auto fill) {
#pragma unroll 1
    for (int index = first; index < end; ++index, cursor.advance()) {
        // A new barrier counts lap -1 as complete.
        wait_for_lap(empty[cursor.stage], cursor.lap - 1);
        fill(index, cursor.stage);
    }
}

/// True in one lane of the warp. The copy engine takes its orders from uniform registers, and this lets the
/// compiler keep them there.
__device__ inline bool is_elected() {
    int elected = 0;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected != 0;
}

/// Tells the producer that the warp is done with a stage, once every lane is.
__device__ inline void release(uint64_t& empty) {
    __syncwarp();
    if (threadIdx.x % kWarpSize == 0) ptx::mbarrier_arrive(&empty);
}

}  // namespace rondo::cuda
