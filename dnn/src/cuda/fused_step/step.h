// One launch that does a whole forward step: both products and the cell, with weights read straight from L2.
//
// A block takes a few hidden units of some batch rows. Its warps share out the rows and the depth, some that
// of x and the others that of h, and leave their partial sums in shared memory for the cell.
#pragma once

#include <array>

#include "cuda/cell_plan.h"

namespace rondo::cuda::fused_step {

constexpr int kWarps = 8;
/// On one multiprocessor.
constexpr int kBlocksAtOnce = 2;
/// The bytes of depth that a warp reads from each line with one load.
constexpr int kPanelBytes = 64;

/// The fragments of weight rows and of batch rows whose sums one warp holds.
struct WarpTile {
    int weight_fragments, batch_fragments;

    RONDO_INLINE constexpr int weight_rows() const { return weight_fragments * kFragmentSize; }
    RONDO_INLINE constexpr int batch_rows() const { return batch_fragments * kFragmentBatch; }
    /// The panels whose loads are in flight together.
    RONDO_INLINE constexpr int stretch() const { return weight_fragments > 2 ? 2 : 4; }
    /// Of a line of partial sums, in floats; it keeps a warp's lanes on different banks.
    RONDO_INLINE constexpr int pitch() const { return weight_rows() + 4; }
    RONDO_INLINE constexpr int shared_bytes() const {
        return kWarps * batch_rows() * pitch() * sizeof(float);
    }
};

inline constexpr std::array<WarpTile, 6> kWarpTiles{{{1, 1}, {1, 2}, {2, 2}, {1, 4}, {3, 2}, {4, 2}}};

struct Split {
    /// An index into kWarpTiles.
    int tile;
    /// Hidden units and batch rows per block.
    int units, rows;
    /// The first `input_warps` of each `depth_warps` multiply x.
    int depth_warps, input_warps;
};

struct Lane {
    /// Moved to this step, with x as its inputs and its states pointing at those before and after it.
    recurrent::Sweep sweep;
    /// h in the storage dtype. The first is absent for a zero state; the second is padded, and absent at the
    /// last step.
    View operand, next_operand;
    /// Whether x and the operand have rows that start anywhere or lack their padding.
    bool ragged_input, ragged_operand;
};

/// The grid is (groups of rows, groups of units, lanes).
struct Step : CellPlan {
    Split split;
    Lane lanes[kMostDirections];
};

const void* kernel_address(Format format, int tile);

}  // namespace rondo::cuda::fused_step
