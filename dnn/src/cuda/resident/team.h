// How the resident kernel divides its work.
//
// A team of blocks holds weight_hh in registers and runs its own batch rows for a whole chunk of time.
// Each block owns a slice of the hidden units and has two kinds of warps, which hand work back and forth:
//
//   product warps   operand  ->  partial sums      (tensor cores)
//   cell warps      partial sums  ->  next operand (the cell's maths, and all global traffic)
//
// Forward, the operand is h: each block broadcasts its slice, and its partial sums stay local.
// Backward, the operand is the block's own gate gradients, and each partial sum of dh goes to its owner.
// A team's rows form independent tiles that take turns, so that one computes while another travels.
#pragma once

#include <array>

#include "common/recurrent/rows.h"
#include "common/stack/sweep.h"

namespace rondo::cuda::resident {

constexpr int kProductWarps = 8;
constexpr int kCellThreads = 256;
constexpr int kThreads = kProductWarps * 32 + kCellThreads;
/// The batch rows of one tensor-core product.
constexpr int kMostTileRows = 8;
/// Each tile takes two of a block's 15 spare named barriers.
constexpr int kMostTiles = 7;
constexpr int kMostLanes = 4;
constexpr int kMostClusterBlocks = 16;
/// The rows and the depth of one weight fragment.
constexpr int kFragmentSize = 16;
/// Turns of a cell thread whose inputs are in flight.
constexpr int kPrefetchDepth = 4;
constexpr int kMessageBytes = 16;

/// How weights and operands meet the tensor cores.
enum class Format : uint8_t {
    FLOAT16,
    BFLOAT16,
    /// Float32 scaled into one Float16, which has TF32's 11 bits.
    TF32,
    /// Float32 scaled into a high and a low Float16.
    FLOAT32
};

RONDO_INLINE constexpr int parts_of(Format format) { return format == Format::FLOAT32 ? 2 : 1; }
RONDO_INLINE constexpr int element_bytes(Format format) { return format >= Format::TF32 ? 4 : 2; }

/// The fragments that one product warp holds.
struct WarpShape {
    int rows, depth;
};

/// Every shape that the kernels are compiled for, where is_compiled() lets it through.
inline constexpr std::array<WarpShape, 18> kWarpShapes{{{1, 2},
                                                        {1, 4},
                                                        {2, 2},
                                                        {2, 4},
                                                        {1, 8},
                                                        {4, 2},
                                                        {3, 6},
                                                        {2, 8},
                                                        {4, 4},
                                                        {8, 2},
                                                        {1, 16},
                                                        {16, 1},
                                                        {2, 12},
                                                        {4, 8},
                                                        {3, 12},
                                                        {8, 4},
                                                        {2, 16},
                                                        {16, 2}}};

/// Only sm_90a can move registers from the cell warps to the product warps.
RONDO_INLINE constexpr bool is_compiled(WarpShape shape, Format format, bool backward, int architecture) {
    const bool fits = shape.rows * shape.depth * parts_of(format) <= (architecture == 90 ? 36 : 18);
    const bool whole_loads = shape.depth % 2 == 0 || element_bytes(format) == 4;
    return fits && whole_loads && (backward ? shape.depth < 16 : shape.rows <= 4);
}

enum class Exchange : uint8_t {
    /// A team of one block: shared memory.
    LOCAL,
    /// Stores into the other blocks' shared memory, counted by their barriers.
    CLUSTER,
    /// Stores into L2, which the receivers poll. Needs a cooperative launch.
    MAILBOX
};

/// Lines of 16-byte messages in shared memory. Each tile has `copies` of them, used in turn.
struct Lines {
    int offset;
    int count, messages, pitch;
    int copies;

    RONDO_INLINE int bytes() const { return count * pitch; }
    RONDO_INLINE int start(int tile, int step) const {
        return (tile * copies + (step & (copies - 1))) * bytes();
    }
};

/// Division in one multiplication. Exact while dividend · divisor is below 2^31.
struct Divisor {
    uint32_t reciprocal;

    static Divisor by(int value) { return {ceil_div(1U << 31, value)}; }
    RONDO_INLINE int divide(int dividend) const {
        return static_cast<int>(uint64_t{reciprocal} * (2U * dividend) >> 32);
    }
};

struct Team {
    Exchange exchange;
    int blocks;
    /// Hidden units per block; a multiple of kPack.
    int units;
    int tiles, tile_rows;
    /// An index into kWarpShapes, and how the product warps cover the block's weights.
    int shape, row_warps, depth_warps;
    /// A cell thread takes two units of one row. Groups of them share out the tiles.
    int groups, group_threads;

    /// A line per batch row.
    Lines operand;
    /// A line per source and pair of batch rows; a message holds two units of both.
    Lines partials;
    int states_offset, prefetch_offset, barriers_offset, shared_bytes;
    Divisor per_block_pairs, per_inbox_line;

    RONDO_INLINE int product_threads() const { return row_warps * depth_warps * 32; }
    RONDO_INLINE int row_pairs() const { return ceil_div(tile_rows, 2); }
    RONDO_INLINE int rows() const { return tiles * tile_rows; }
    /// What travels between blocks.
    RONDO_INLINE const Lines& inbox(bool backward) const { return backward ? partials : operand; }
    RONDO_INLINE int inbox_bytes(bool backward) const {
        return tiles * inbox(backward).copies * inbox(backward).bytes();
    }
    /// Forward, all blocks read one inbox in L2. Backward, each has its own.
    RONDO_INLINE int mailbox_bytes(bool backward) const {
        return inbox_bytes(backward) * (backward ? blocks : 1);
    }
};

/// The values that a cell thread prefetches per turn: the cell's own, then a zoneout mask and a control.
RONDO_INLINE constexpr int prefetched_planes(CellShape cell, bool backward) {
    return (backward ? cell.saved + 2 : cell.gates) + 2;
}

/// The kernel's argument. The grid is (blocks of a team, sweeps, teams).
struct Job {
    Team team;
    recurrent::CellKind cell;
    int gates, hidden_size, plane;
    int batch, first_row;
    int saved_previous_c, saved_previous_h, recurrent_gradients;
    /// Whether y can be written two units at a time.
    bool paired_outputs;
    bool zones_out;
    std::byte* mailbox;
    recurrent::Sweep sweeps[kMostLanes];
};

/// The kernel, for cudaLaunchKernel. Instantiated in kernels.cu.
template <Format format, bool backward>
const void* kernel_address();

}  // namespace rondo::cuda::resident
