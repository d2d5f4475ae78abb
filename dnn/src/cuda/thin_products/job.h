// One launch for several small products and folds. Each has a range of the grid's blocks, and reads its
// operands straight from global memory.
#pragma once

#include "common/device/primitives.h"
#include "cuda/cell_plan.h"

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

/// For a·b with few rows, such as dx. The warps share out the depth.
constexpr Tile kFewRowsTile{16, 16};
/// The panels whose loads are in flight together.
constexpr int kFewRowsPanels = 4;
/// For aᵀ·b with a short depth, such as dW. The warps share out the rows.
constexpr Tile kShortDepthTile{16 * kWarps, 64};

RONDO_INLINE Tile tile_of(const Matmul& product) {
    return product.transpose_a ? Tile{kShortDepthTile.rows, kShortDepthTile.columns}
                               : Tile{kFewRowsTile.rows, kFewRowsTile.columns};
}

/// For a fold to one row. A block takes this many bytes of each row of one step.
constexpr int kFoldBytes = 128;

template <class Part, int capacity>
struct Parts {
    static constexpr int kCapacity = capacity;
    int count = 0;
    /// The blocks of this part and those before it.
    int end_blocks[capacity];
    Part parts[capacity];

    RONDO_INLINE int blocks_before(int index) const { return index == 0 ? 0 : end_blocks[index - 1]; }
    RONDO_INLINE int blocks() const { return blocks_before(count); }
    void add(const Part& part, int64_t part_blocks) {
        end_blocks[count] = blocks() + static_cast<int>(part_blocks);
        parts[count++] = part;
    }
};

/// The folds' few blocks go first.
struct Job {
    Parts<RowFold, 4> folds;
    Parts<Matmul, 8> products;
};

const void* kernel_address(Format format);

}  // namespace rondo::cuda::thin
