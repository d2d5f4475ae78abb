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
    Parts<Product, 8> products;
};

const void* kernel_address(Format format);

}  // namespace rondo::cuda::thin
