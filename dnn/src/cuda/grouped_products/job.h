// What the host and the kernels for a group of products agree on.
//
// Each product has a range of the grid's blocks, which take its items in turn. An item is one share of the
// depth of one tile. In a block, one thread fetches slabs of depth into a ring of stages, three helper warps
// give a 32-bit b the form that wgmma needs, and two warpgroups multiply. Where a depth has several shares,
// a second kernel adds them in order.
#pragma once

#include <cuda.h>

#include "cuda/cell_plan.h"
#include "cuda/divisor.h"
#include "cuda/parts.h"

namespace rondo::cuda::grouped {

constexpr int kMultiplyThreads = 384;
constexpr int kMultiplySharedBytes = 227 << 10;
constexpr int kTileRows = 128;
constexpr int kMostTerms = 12;

/// A box is square, and each of its rows is one swizzle. A slab is one box deep.
constexpr int kBoxRowBytes = 128;
RONDO_INLINE constexpr int box_size(Format format) { return kBoxRowBytes / element_bytes(format); }

constexpr int kTileWidths[] = {32, 64, 96, 128, 192, 256};
/// Exact products keep two sets of sums in registers.
RONDO_INLINE constexpr bool has_width(Format format, int width) {
    return width % box_size(format) == 0 && width * parts_of(format) <= 256;
}

/// An Outlet, as the kernels take it.
struct Target {
    View destination, addend;
    Divisor step_rows;
    int rows, columns;
    /// Whether the rows are whole, aligned runs of four elements.
    bool takes_quads;
};

struct Term {
    CUtensorMap a, b;
};

struct Product {
    int m, n;
    /// Whether an operand's neighbours in memory differ in depth.
    bool a_along_depth, b_along_depth;
    int width, column_tiles, tiles, items, blocks;
    /// The slabs run through the terms one after the other.
    int first_term, term_slabs, slabs, share_slabs;
    /// Each share writes a step of its own.
    Target result, sums_of_a;
};

struct MultiplyJob {
    Term terms[kMostTerms];
    Parts<Product, kMostTerms> products;
};

/// Dense partial sums, and where their total goes.
struct PartialSums {
    const float* partials;
    Divisor columns;
    int elements, count;
    Target target;

    /// Few shares leave a thread room for the loads of several elements.
    static constexpr int kThreadElements = 4;
    RONDO_INLINE bool are_few() const { return count <= 8; }
};

constexpr int kAddThreads = 256;
using AddJob = Parts<PartialSums, 2 * kMostTerms>;

/// Only a build for sm_90a lets it have kMultiplyThreads.
const void* multiply_kernel(Format format);
const void* add_kernel();

}  // namespace rondo::cuda::grouped
