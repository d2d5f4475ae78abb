// How the resident kernel divides its work.
//
// A team of blocks holds weight_hh on chip and runs its own batch rows for a whole chunk of time.
// Each block owns a slice of the hidden units and has two kinds of warps, which hand work back and forth:
//
//   product warps   operand  ->  partial sums      (tensor cores)
//   cell warps      partial sums  ->  next operand (the cell's maths, and all global traffic)
//
// One of the two hops crosses between blocks; Flow says which. A team's rows form independent tiles that
// take turns, so that one computes while another travels.
#pragma once

#include "cuda/divisor.h"
#include "cuda/panel.h"
#include "cuda/resident/variants.h"
#include "cuda/wavefront.h"

namespace rondo::cuda::resident {

constexpr int kProductThreads = 256;
constexpr int kCellThreads = 128;
constexpr int kThreads = kProductThreads + kCellThreads;
constexpr int kMostTileRows = kFragmentBatch;
/// Each tile takes two of a block's 15 spare named barriers, and RowBounds takes the last.
constexpr int kMostTiles = 7;
constexpr int kMostClusterBlocks = 16;

constexpr int kFragmentBytes = 2 * kFragmentSize * kFragmentSize;
/// Turns of a cell thread whose inputs are in flight.
constexpr int kPrefetchDepth = 4;
/// What a thread polls for at once.
constexpr int kMessagesInFlight = 8;
/// Shared memory starts with the cluster's barriers.
constexpr int kBarrierBytes = 128;

/// A tile's bounds, padded so that the next tile keeps its place on the banks.
constexpr int kBoundsBytes = 128;

/// Scattered partial sums lie source by source. A message holds two units of two rows.
RONDO_INLINE constexpr int source_bytes(int thread_rows) {
    return kCellThreads * thread_rows * 2 * sizeof(float);
}
RONDO_INLINE constexpr int most_sources(Route route) { return route.scatters() ? 16 : 8; }

struct Team {
    Route route;
    int blocks;
    /// Hidden units per block; a multiple of kPack.
    int units;
    int tiles, tile_rows;
    /// How the product warps cover the block's weights.
    WarpShape shape;
    int row_warps, depth_warps;
    /// A cell thread takes two units of one row, or of two for throughput. Groups of them share out the
    /// tiles.
    int thread_rows, groups, group_threads;
    /// The partial sums of each value that a cell thread adds. Zeros pad them to a power of two.
    int sources;
    /// The operand's depth that cell threads write; zeros follow.
    int depth;

    /// Shared memory. Each tile has two operands, used in turn, its partial sums, its states and
    /// perhaps their bounds.
    int tile_bytes, operand_bytes, partials_offset, partials_bytes, states_offset, bounds_offset;
    /// Gathered partial sums lie together for each pair of units and row, with these pitches.
    int pair_pitch, row_pitch, row_pair_pitch;
    int prefetch_offset, weights_offset, shared_bytes;

    /// What a block receives per tile and step, and one such step's room in L2.
    int incoming_bytes, mailbox_slot_bytes;
    /// Splits the weights' gate axis; splits by the pairs of units in a block.
    Divisor per_gate, per_block_pairs;

    RONDO_INLINE int product_threads() const { return row_warps * depth_warps * 32; }
    RONDO_INLINE int row_pairs() const { return ceil_div(tile_rows, 2); }
    RONDO_INLINE int rows() const { return tiles * tile_rows; }
    RONDO_INLINE int mailbox_bytes() const { return 2 * tiles * mailbox_slot_bytes; }
};

/// The values that a cell thread prefetches per turn: the cell's own, then a zoneout mask and a control.
RONDO_INLINE constexpr int prefetched_planes(CellShape cell, bool backward) {
    return (backward ? cell.saved + 2 : cell.gates) + 2;
}

/// The kernel's argument. The grid is (blocks of a team, sweeps, teams).
struct Job : CellPlan {
    Team team;
    int first_row;
    /// Lengths, resets or zoneout.
    bool has_options;
    std::byte* mailbox;
    recurrent::Sweep sweeps[kMostWavefrontLanes];
};

}  // namespace rondo::cuda::resident
