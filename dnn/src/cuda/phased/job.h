// How a phased sweep is divided among the blocks of one cooperative launch.
//
// Every block has product warps and cell warps, which meet only through mailboxes in L2. The product warps
// keep one tile of one stage's weights: they collect its depths of the operand and post partial sums. The
// cell warps own a share of the batch's units: they add up its partial sums, run the stage's pointwise
// kernel and post the next operand.
#pragma once

#include <bit>

#include "common/stepwise/step_plan.h"
#include "cuda/cell_plan.h"
#include "cuda/divisor.h"
#include "cuda/panel.h"

namespace rondo::cuda::phased {

using recurrent::stepwise::Planes;
using recurrent::stepwise::Stage;
using recurrent::stepwise::StepPlan;

/// A product warp stages one batch row of each turn.
constexpr int kRoleWarps = kFragmentBatch;
constexpr int kRoleThreads = 32 * kRoleWarps;
constexpr int kThreads = 2 * kRoleThreads;
/// The units that a cell thread takes at once where it has several.
constexpr int kWide = 2;

/// What a product thread polls at once. That bounds a tile's depth.
constexpr int kMessagesInFlight = 8;
/// A cell thread adds this many partial sums of a message, and up to kMostSharers threads share one.
constexpr int kPartialsPerThread = 4;
constexpr int kMostSharers = 8;
/// The messages that a cell thread gathers at once. A unit's kernel holds its inputs in registers meanwhile.
RONDO_INLINE constexpr int gathered_at_once(bool is_row) { return is_row ? 2 : 1; }

/// A slab is four fragments a warp: two of rows, times two of depth or Float32's two parts.
constexpr int kWarpRows = 2 * kFragmentSize;
constexpr int kTileRows = kRoleWarps * kWarpRows;
constexpr int kSlabFragments = 4;
constexpr int kSlabBytes = kSlabFragments * kRoleThreads * 16;
/// The staged operand that one batch row has for one slab.
constexpr int kSlabOperandBytes = 64;

RONDO_INLINE constexpr int slab_depth(Format format) { return 2 * kFragmentSize / parts_of(format); }
/// Hopper moves registers from the cell warps to the product warps. Streaming needs some for itself.
RONDO_INLINE constexpr int register_slabs(int architecture, bool streams) {
    return (architecture == 90 ? 7 : 3) - (streams ? 1 : 0);
}
/// What a kernel that spans a row keeps for each unit. It is odd, so that a warp reaches every bank.
RONDO_INLINE constexpr int prepared_floats(bool backward) { return backward ? 25 : 13; }

/// One stage's product, cut into a tile per block.
struct Tiling {
    int first_block;
    int row_tiles, depth_tiles;
    /// 2^sharer_bits cell threads share the partial sums of one message.
    int sharer_bits;
    /// Each team has all the weights, and batch rows of its own.
    int teams, team_rows;
    /// A tile's slabs lie in registers, then in shared memory, and the rest are streamed from L2.
    int slabs, slabs_in_registers, slabs_in_shared;
    bool streams;

    RONDO_INLINE int blocks() const { return row_tiles * depth_tiles * teams; }
    RONDO_INLINE int streamed_slabs() const { return slabs - slabs_in_registers - slabs_in_shared; }
    /// Polling takes shared memory's bandwidth from a product, which matters more than a trip to L2 if it is
    /// long.
    RONDO_INLINE bool wants_quiet() const { return slabs_in_shared >= 8; }
    /// Neighbouring batch rows must fall in different banks.
    RONDO_INLINE int staged_pitch() const { return (slabs | 1) * kSlabOperandBytes; }
    RONDO_INLINE int staged_bytes() const {
        return std::min(team_rows, int{kFragmentBatch}) * staged_pitch();
    }
};

/// One stage's units, numbered row by row and cut into a share per block.
struct Sharing {
    Divisor width;
    int units, share;
    /// The units that a block handles at once: its share, or a row if the kernel spans one.
    Divisor span;
};

/// Two slots in a lane's scratch, which the steps use in turn.
struct MailboxPlace {
    unsigned offset, slot_bytes;
};

struct StageJob {
    Tiling tiling;
    Sharing sharing;
    /// Both hold rows of columns, and the result a partial sum from each depth tile.
    MailboxPlace operand, result;
    /// Where the streamed slabs of its first block lie in a lane's scratch.
    size_t streamed_offset;
};

/// Offsets into a block's shared memory.
struct SharedLayout {
    /// Each batch row's scale, and two copies of two sums from each cell warp.
    static constexpr int kScales = 0, kSums = kFragmentBatch * sizeof(float);
    static constexpr int kFixedBytes = 256;

    int products, operands, h, c, prepared;
    /// The staged operand, and after it the slabs.
    int tile;
    int bytes;
};

/// All that is fixed before any pointer is known.
struct Division {
    Format format;
    int batch, blocks;
    StageJob stages[StepPlan::kMostStages];
    SharedLayout shared;
    /// For each lane.
    size_t mailbox_bytes, streamed_bytes;
};

/// Whether the cell's kernel takes kWide units a thread, given rows that are aligned to them.
inline bool goes_wide(const StepPlan& plan, const Division& division) {
    return plan.can_take(kWide) && division.stages[plan.cell_stage()].sharing.span.value() > kRoleThreads;
}

struct Job {
    StepPlan plan;
    Division division;
    std::byte* mailboxes;
    std::byte* streamed;
    /// The cell's kernel takes kWide units a thread.
    bool wide;
    recurrent::Sweep sweeps[kMostDirections];
};

/// Not for TF32, which the kernel of FLOAT32 runs.
template <Format format>
const void* kernel_address(bool backward, bool has_norms);

}  // namespace rondo::cuda::phased
