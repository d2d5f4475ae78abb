// What the host and the fused kernel agree on.
//
// One warpgroup of a block copies slices of A and B into a ring of stages. The others form two crews, which
// take the block's tiles in turn, so that one multiplies while the other runs its epilogue.
#pragma once

#include <cuda.h>

#include "common/matrix_mul/problem.h"

namespace rondo::cuda::fused {

constexpr int kWarpgroup = 128;
constexpr int kCrews = 2;

/// Operands move in square boxes, each of whose rows is one 128-byte swizzle.
constexpr int kBox = 64;
constexpr int kBoxBytes = kBox * kBox * 2;
constexpr int kSharedBytes = 227 << 10;

/// Counted in boxes.
struct TileShape {
    int rows, columns;

    /// In one stage.
    constexpr int boxes() const { return rows + columns; }
    /// A crew has a warpgroup for each box of rows.
    constexpr int crew_threads() const { return rows * kWarpgroup; }
    constexpr int threads() const { return kWarpgroup + kCrews * crew_threads(); }
    bool operator==(const TileShape&) const = default;
};

constexpr TileShape kTileShapes[] = {{2, 2}, {1, 2}, {1, 1}};

/// A as [m, k] or B as [n, k].
struct Operand {
    CUtensorMap map;
    const uint16_t* data;
    int64_t pitch;
    int extent;
    /// Whether neighbours in memory differ in k.
    bool along_k;
};

struct Job {
    Operand a, b;
    int k;
    /// Whether the maps are valid, which takes operands aligned to 16 bytes.
    bool mapped;
    int tile_rows, tile_columns;
    matrix_mul::Formula formula;
    matrix_mul::EpilogueTensors tensors;
};

/// Only a build for sm_90a lets it have the shape's threads.
/// `whole_packs` promises that the rows of the epilogue's matrices are whole, aligned packs.
const void* kernel_for(DType dtype, TileShape shape, bool whole_packs);

}  // namespace rondo::cuda::fused
