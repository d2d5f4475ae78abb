// The order of the tiles, and how each waits for the step before it.
#pragma once

#include <cuda/atomic>
#include <cuda/ptx>

#include "cuda/platform.cuh"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

/// One tile in one round.
struct Turn {
    const Job& job;
    const Lane& lane;
    int round, row_group, row_tile, unit_tile;

    __device__ bool is_last() const { return round + 1 == lane.rounds(job.tiling.variant.backward); }
    /// No options, and neither the states that end a sweep nor the gradients that start one.
    __device__ bool is_plain() const { return !job.has_options && !is_last() && has_product(); }
    __device__ bool has_product() const { return round > 0 || !job.tiling.variant.backward; }

    struct Depths {
        int input, state;
    };

    /// Nothing reads the products of padding, so such a turn takes only the one slab that brings it the news
    /// of the round before.
    __device__ Depths depths() const {
        const Depths whole{job.tiling.input_depth, job.tiling.state_depth};
        if (!lane.sweep.controls) return whole;
        const Progress& rows = lane.progress[row_group];
        const int step = job.tiling.variant.backward ? round - 1 : round;
        return step >= rows.first_live_step && step < rows.live_end ? whole : Depths{0, kSlabDepth};
    }

    /// Returns when all units of the tile's rows have had the round before, and the copy engine can read what
    /// they wrote.
    __device__ void wait_for_previous_round() const {
        if (round == 0) return;
        const unsigned finished = round * job.tiling.unit_tiles;
        while (counter().load(::cuda::memory_order_acquire) < finished) {
        }
        ::cuda::ptx::fence_proxy_async(::cuda::ptx::space_global);
    }

    /// The release takes as long as the writes before it, so a warp with nothing else to do makes it. That
    /// warp and the group's crews call this at the end of the turn.
    __device__ void announce(int crew, bool releases) const {
        if (is_last()) return;
        const int barrier = 1 + (job.tiling.keeps_weights ? crew : 0);
        asm volatile("bar.sync %0, %1;" ::"r"(barrier),
                     "r"(job.tiling.group_tiles() * kCrewThreads + kWarpSize)
                     : "memory");
        if (releases) counter().fetch_add(1, ::cuda::memory_order_release);
    }

private:
    __device__ ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device> counter() const {
        return ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device>(
            lane.progress[row_group].ended_turns);
    }
};

/// The units that a block with kept weights has at every step.
__device__ inline Turn first_turn(const Job& job) {
    const int tiles = job.tiling.unit_tiles;
    return {
        job, job.lanes[blockIdx.x / tiles % job.lane_count], 0, 0, 0, static_cast<int>(blockIdx.x % tiles)};
}

/// Deals groups of tiles to the blocks in the order (round, band of rows, lane, units, rows in the band), and
/// calls take() for one crew's tiles. A turn waits only for earlier ones, so some crew can always go on.
__device__ __forceinline__ void for_each_turn(const Job& job, int crew, auto take) {
    const Tiling& tiling = job.tiling;
    const unsigned columns = job.lane_count * tiling.unit_tiles, per_round = columns * tiling.row_groups;
    const int in_group = tiling.keeps_weights ? 0 : crew;
    const unsigned stride = gridDim.x * (tiling.keeps_weights ? tiling.crews : 1);
    unsigned index = blockIdx.x + (crew - in_group) * gridDim.x;
#pragma unroll 1
    for (int round = 0;; index += stride) {
#pragma unroll 1
        for (; index >= per_round; index -= per_round) ++round;
        if (round >= job.rounds) return;
        const unsigned paired = tiling.pairs_rows ? 1 : 0, place = index >> paired;
        const int band = place / columns, column = place - band * columns;
        const int row_group = (band << paired) + (index & paired);
        const int lane = column >= tiling.unit_tiles ? 1 : 0;
        if (round >= job.lanes[lane].rounds(tiling.variant.backward)) continue;
        take(Turn{job, job.lanes[lane], round, row_group, row_group * tiling.group_tiles() + in_group,
                  column - lane * tiling.unit_tiles});
    }
}

}  // namespace rondo::cuda::tiled
