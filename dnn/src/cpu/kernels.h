// The seam between the code that plans and shares out work, and simd/, which is compiled per instruction set.
#pragma once

#include "common/elemwise/functions.h"
#include "common/layer_norm/problem.h"
#include "cpu/range.h"

namespace rondo::cpu {

/// The right operand of a product is packed in panels, each at most this many vectors wide.
constexpr int kPanelVectors = 4;
constexpr int kMostTileRows = 8;
constexpr int64_t kLineBytes = 64;

/// c = addend + a·b for as many rows and whole vectors as the registers hold. Strides count elements.
template <class Real>
struct Tile {
    const Real* a;
    int64_t a_row, a_step;
    const void* b;
    int64_t b_step;
    int64_t depth;
    /// May be null, or c itself.
    const Real* addend;
    int64_t addend_row;
    Real* c;
    int64_t c_row;
    /// Memory to prefetch meanwhile, and the bytes to advance at each step of the depth.
    const std::byte* upcoming = nullptr;
    int64_t upcoming_step = 0;
};

/// The tiles for one dtype of b.
template <class Real>
struct Tiles {
    using Kernel = void (*)(const Tile<Real>&);

    int lanes;
    /// Both are indexed by a count less one: of vectors, then of rows.
    int most_rows[kPanelVectors];
    Kernel kernels[kPanelVectors][kMostTileRows];

    void run(int64_t rows, int64_t vectors, const Tile<Real>& tile) const {
        kernels[vectors - 1][rows - 1](tile);
    }
};

/// c[i] = addend[i] + a·(row i of b): a product that reads weights where they lie.
template <class Real>
struct Dots {
    const Real* a;
    View b;
    int64_t count, depth;
    /// May be null, or c itself.
    const Real* addend;
    Real* c;
};

/// Converts a matrix, and fills each destination row up to `width` with zeros. An absent source is zeros.
struct Copy {
    View destination, source;
    int64_t rows, columns;
    int64_t width = columns;
    /// Added to the source, whose rows must then be dense, as its own are.
    View addend = {};
};

/// Applies an Elemwise mode to dense floats. The result may be one of the sources.
using Map = void (*)(const float* const* sources, float* result, int64_t count);

struct SweepJob;
struct Share;

/// One instruction set's kernels. Unless noted they take Float32, Float16 and BFloat16.
struct Kernels {
    const char* name;
    /// The floats in a vector.
    int lanes;
    const Tiles<float>& (*tiles)(DTypeEnum b);
    const Tiles<double>& (*double_tiles)();
    void (*dots)(const Dots<float>&);
    void (*double_dots)(const Dots<double>&);
    /// The destination's rows are dense, and the source's rows or columns.
    void (*copy)(const Copy&);

    /// Null for a mode that has no vector form.
    Map (*map_for)(elemwise::Mode);

    // These two also take Float64.
    void (*normalize)(const layer_norm::Problem&, const layer_norm::ForwardTensors&, Range rows);
    /// Adds the rows' shares of dweight and dbias to the two rows of `column_sums`, unless that is absent.
    /// Those rows are padded to whole cache lines.
    void (*normalize_backward)(const layer_norm::Problem&, const layer_norm::BackwardTensors&, Range rows,
                               const View& column_sums);

    /// The input's products, where they are hoisted.
    void (*project)(const SweepJob&, const Share&, Range steps);
    /// `phases` counts on through the steps.
    void (*forward)(const SweepJob&, const Share&, Range phases);
    void (*backward)(const SweepJob&, const Share&, Range steps);
};

}  // namespace rondo::cpu
