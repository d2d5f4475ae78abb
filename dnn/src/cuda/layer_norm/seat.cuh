#pragma once

#include "cuda/layer_norm/tiling.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::row_norm {

/// Where a thread stands in the Tiling. What a Form rules out is constant here.
template <Form form>
struct Seat {
    Pass pass;
    Link link;
    bool has_courier;
    int lag;
    bool vectorized;
    /// The courier is a block's last warp, and takes no rows.
    bool is_courier;
    /// At least a warp's lanes, or as many as share a row.
    int lanes;
    int piece, group, team_in_block, member;
    int team;
    /// How many rows this thread takes, and how many the busiest team of its warp does.
    int turns, warp_turns;

    __device__ explicit Seat(const Rows& rows)
        : pass(form == Form::GENERAL ? rows.pass : Pass::WHOLE),
          link(form == Form::PLAIN ? Link::NONE : rows.tiling.link),
          has_courier(form == Form::GENERAL ? rows.tiling.has_courier() : form == Form::LINKED),
          lag(form == Form::PLAIN ? 0 : rows.tiling.lag),
          vectorized(form != Form::GENERAL || rows.vectorized),
          is_courier(has_courier && __any_sync(kWholeWarp, threadIdx.x >= rows.tiling.team_threads)),
          lanes(form == Form::LINKED ? kWarpSize : rows.tiling.team_threads),
          piece(form == Form::PLAIN ? 0 : blockIdx.x % rows.tiling.pieces),
          group(form == Form::PLAIN ? blockIdx.x : blockIdx.x / rows.tiling.pieces),
          team_in_block(has_courier ? 0 : threadIdx.x / rows.tiling.team_threads),
          member(threadIdx.x - team_in_block * rows.tiling.team_threads),
          team(group * rows.tiling.teams_per_block + team_in_block),
          turns(team < rows.tiling.teams ? rows.full_turns + (team < rows.spare_rows ? 1 : 0) : 0),
          warp_turns(__reduce_max_sync(kWholeWarp, turns)) {
        if (is_courier) turns = 0;
    }

    __device__ int64_t row(const Rows& rows, int turn) const {
        return team + int64_t{turn} * rows.tiling.teams;
    }
};

}  // namespace rondo::cuda::row_norm
