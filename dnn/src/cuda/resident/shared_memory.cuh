#pragma once

#include "cuda/platform.cuh"
#include "cuda/resident/team.h"
#include "cuda/shared_address.cuh"

namespace rondo::cuda::resident {

__device__ inline int block_rank() { return blockIdx.x; }
__device__ inline int team_index() { return blockIdx.z; }
__device__ inline const recurrent::Sweep& sweep_of(const Job& job) { return job.sweeps[blockIdx.y]; }

/// One step of one tile.
struct Turn {
    int step, tile;

    __device__ int parity() const { return step & 1; }
    /// Offsets from the first tile's first copy.
    __device__ int operand(const Team& team) const {
        return tile * team.tile_bytes + parity() * team.operand_bytes;
    }
    template <Route route>
    __device__ int partials(const Team& team) const {
        return tile * team.tile_bytes +
               (route.scatters() && route.clustered() ? parity() * team.partials_bytes : 0);
    }
};

}  // namespace rondo::cuda::resident
