// One launch for several small products and folds. Each has a range of the grid's blocks, and reads its
// operands straight from global memory.
#pragma once

#include "common/device/primitives.h"
#include "cuda/cell_plan.h"
#include "cuda/parts.h"

namespace rondo::cuda::thin {

constexpr int kWarps = 8;
constexpr int kThreads = 32 * kWarps;
/// On one multiprocessor.
constexpr int kBlocksAtOnce = 2;
/// The bytes of depth that a warp takes from each line at a time.
constexpr int kPanelBytes = 64;

/// A block's part of a result.
struct Tile {
    int rows, columns;
};

/// For a·b or a·bᵀ with few results and a long depth, such as a single step's dx. The warps share out the
/// depth of one warp's tile.
constexpr Tile kWarpTile{16, 16};
/// For a·bᵀ with a short depth, such as a small layer's projection. Each warp has a tile of its own.
constexpr Tile kWholeDepthTile{2 * kWarpTile.rows, kWarps / 2 * kWarpTile.columns};
/// The panels whose loads are in flight together.
constexpr int kPanelsInFlight = 4;
/// For aᵀ·b with a short depth, such as dW. The warps share out the rows.
constexpr Tile kShortDepthTile{16 * kWarps, 64};

enum class Form : uint8_t { SHARED_DEPTH, WHOLE_DEPTH, SHORT_DEPTH };

inline Tile tile_of(Form form) {
    return form == Form::SHARED_DEPTH ? kWarpTile
                                      : (form == Form::WHOLE_DEPTH ? kWholeDepthTile : kShortDepthTile);
}

struct Product : Matmul {
    Form form;
    /// See Primitives::prefers_ragged().
    bool ragged;
};

/// For a fold to one row. A block takes this many bytes of each row of one step.
constexpr int kFoldBytes = 128;

/// The folds' few blocks go first.
struct Job {
    Parts<RowFold, 4> folds;
    Parts<Product, 8> products;
};

const void* kernel_address(Format format);

}  // namespace rondo::cuda::thin
