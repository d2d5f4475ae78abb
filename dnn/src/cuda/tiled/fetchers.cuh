// The threads that feed the rings.
#pragma once

#include "cuda/tiled/ring.cuh"
#include "cuda/tiled/turns.cuh"

namespace rondo::cuda::tiled {

template <int slab_bytes>
__device__ __forceinline__ void fetch_weights(const Job& job, Ring<slab_bytes>& ring) {
    namespace ptx = ::cuda::ptx;
    const auto fetch_tile = [&](const Turn& turn, int slabs) {
        const std::byte* slab = turn.lane.slabs + int64_t{turn.unit_tile} * job.tiling.slabs() * slab_bytes;
#pragma unroll 1
        for (int left = slabs; left > 0; --left, slab += slab_bytes) {
            ring.fill([&](std::byte* slot, uint64_t* full) {
                ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, slot, slab, slab_bytes, full);
            });
        }
    };
    if (job.tiling.keeps_weights) return fetch_tile(first_turn(job), job.tiling.slabs());
    for_each_turn(job, 0, [&](const Turn& turn) {
        const Turn::Depths depths = turn.depths();
        if (turn.has_product())
            fetch_tile(turn, ceil_div(depths.input, kSlabDepth) + ceil_div(depths.state, kSlabDepth));
    });
}

/// x needs no wait, so it is on its way while the round before ends.
template <int slab_bytes>
__device__ __forceinline__ void fetch_operands(const Job& job, int crew, Ring<slab_bytes>& ring) {
    namespace ptx = ::cuda::ptx;
    constexpr int kBoxDepth = kSlabDepth * kBoxBytes / slab_bytes;
    for_each_turn(job, crew, [&](const Turn& turn) {
        const auto fetch = [&](const MappedRows& rows, int step, int depth) {
#pragma unroll 1
            for (int at = 0; at < depth; at += kSlabDepth) {
                ring.fill([&](std::byte* slot, uint64_t* full) {
#pragma unroll
                    for (int box = 0; box < kSlabDepth / kBoxDepth; ++box) {
                        const int corner[] = {at + box * kBoxDepth, turn.row_tile * kTileRows,
                                              rows.index_of(step)};
                        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global,
                                                  slot + box * kBoxBytes, &rows.map, corner, full);
                    }
                });
            }
        };
        if (!turn.has_product()) return;
        const Turn::Depths depths = turn.depths();
        fetch(turn.lane.mapped_inputs, turn.round, depths.input);
        turn.wait_for_previous_round();
        fetch(turn.lane.mapped_operands, job.tiling.variant.backward ? turn.round - 1 : turn.round % 2,
              depths.state);
    });
}

}  // namespace rondo::cuda::tiled
