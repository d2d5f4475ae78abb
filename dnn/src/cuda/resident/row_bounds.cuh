#pragma once

#include "cuda/mma.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// The Scale of each of a team's rows, from the larger of 1 and its initial h. Every block finds the same.
struct RowBounds {
    __device__ static Scale& at(const Team& team, int tile, int row) {
        return shared_at<Scale>(
            shared_address(team.bounds_offset + tile * team.tile_bytes + row * sizeof(Scale)));
    }

    /// All cell threads call this. No block can overwrite a state before it has every block's first message.
    __device__ __forceinline__ static void find(const Job& job) {
        constexpr int kRowLanes = kCellThreads / kMostTileRows;
        const Team& team = job.team;
        const View& h = sweep_of(job).h_in;
        const int row = (threadIdx.x - kProductThreads) / kRowLanes, lane = threadIdx.x % kRowLanes;
#pragma unroll 1
        for (int tile = 0; tile < team.tiles; ++tile) {
            const int batch_row = job.first_row + team_index() * team.rows() + tile * team.tile_rows + row;
            const int units = h && row < team.tile_rows && batch_row < job.batch ? job.hidden_size : 0;
            float largest = 1;
#pragma unroll 16
            for (int unit = lane; unit < units; unit += kRowLanes)
                largest = fmaxf(largest, fabsf(h.at<float>(0, batch_row, unit)));
#pragma unroll
            for (int distance = kRowLanes / 2; distance > 0; distance /= 2)
                largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, distance));
            if (lane == 0) at(team, tile, row) = Scale(largest);
        }
        asm volatile("bar.sync %0, %1;" ::"n"(1 + 2 * kMostTiles), "n"(kCellThreads) : "memory");
    }
};

}  // namespace rondo::cuda::resident
