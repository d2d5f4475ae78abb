// What the host and the split product's kernels agree on.
//
// A line is a row of a or a column of b. Each line is cut into slabs of depth, and each slab is scaled by a
// power of two and split into Float16 parts. The operand with fewer lines is *packed*: one kernel splits it
// into an image in the workspace. The other is *streamed*: the multiplying warps split it in their registers.
#pragma once

#include <cuda.h>

#include "common/device/view.h"

namespace rondo::cuda::split {

/// One swizzle, and one slab of a line in Float16.
constexpr int kBoxRowBytes = 128;
constexpr int kSlabDepth = kBoxRowBytes / 2;
/// The floats in one row of a box of the streamed operand.
constexpr int kBoxFloats = kBoxRowBytes / sizeof(float);

/// A tile has this many streamed lines, and one of the widths of packed ones.
constexpr int kTileLines = 128;
constexpr int kTileWidths[] = {128, 96, 64};

constexpr int kMultiplyThreads = 384;
constexpr int kMultiplySharedBytes = 227 << 10;
constexpr int kPackLines = 32;
constexpr int kPackThreads = 4 * kPackLines;

/// By slab: each part's lines as wgmma reads them, and then the factors that undo the lines' scales.
struct Image {
    std::byte* data;
    /// Whole tiles.
    int lines;
    /// Two for Float32 and one for TF32.
    int parts;

    RONDO_INLINE int64_t slab_bytes() const {
        return int64_t{lines} * (parts * kBoxRowBytes + sizeof(float));
    }
    RONDO_INLINE std::byte* line(int slab, int part, int index) const {
        return data + slab * slab_bytes() + (int64_t{part} * lines + index) * kBoxRowBytes;
    }
    RONDO_INLINE float* unscales(int slab) const { return reinterpret_cast<float*>(line(slab, parts, 0)); }
};

/// The grid is (groups of kPackLines, slabs).
struct PackJob {
    const float* source;
    int64_t line_stride, depth_stride;
    int lines, depth;
    /// Whether the lines are whole, aligned vectors.
    bool vectorized;
    Image image;
};

/// The blocks take items in turn. An item is one share of the depth of one tile.
struct MultiplyJob {
    CUtensorMap streamed;
    /// In place of the map, for lines that start anywhere; else null.
    const float* ragged;
    int ragged_pitch, depth;
    Image image;
    int streamed_lines, packed_lines;
    int streamed_tiles, packed_tiles, items;
    int slabs, share_slabs;
    /// Each share writes a step of its own.
    View result;
    /// The streamed lines are the result's columns.
    bool streams_b;
    bool accumulate;
};

struct Variant {
    int width, parts;
    /// Whether the streamed operand's neighbours in memory differ in depth.
    bool along_depth;
};

const void* pack_kernel();
/// Only a build for sm_90a lets it have kMultiplyThreads.
const void* multiply_kernel(Variant variant);

}  // namespace rondo::cuda::split
