// A block of b is packed to stay in the level 2 cache, and a few rows of a at a time cross all its panels.
#include "cpu/matmul.h"

#include <algorithm>

namespace rondo::cpu {
namespace {

constexpr int64_t kBlockDepthBytes = 1024;
/// Whole tiles and whole vectors under every instruction set.
constexpr int64_t kBlockRows = 48;
constexpr int64_t kRowBlockBytes = kBlockRows * kBlockDepthBytes;
constexpr int64_t kWidestPanel = 64;
constexpr int64_t kWidestPanelBytes = kWidestPanel * kBlockDepthBytes;
/// Up to this many rows, packing b costs more than it saves. Reading it transposed costs more.
constexpr int64_t kFewRows = 24;
constexpr int64_t kFewRowsTransposed = 6;
/// Few enough rows of b that the hardware's prefetcher follows each of them.
constexpr int64_t kStreamedRows = 16;

/// An operand indexed as the product reads it.
View oriented(View view, bool transpose) {
    view.column_stride = 1;
    if (transpose) std::swap(view.row_stride, view.column_stride);
    return view;
}

/// One thread's rectangle of the result.
template <class Real>
class Part {
public:
    Part(const Context& context, const Tiles<Real>& tiles, const Matmul& product, Workspace workspace)
        : m_context(context),
          m_tiles(tiles),
          m_product(product),
          m_a(oriented(product.a, product.transpose_a)),
          m_b(oriented(product.b, product.transpose_b)),
          m_panel_width(kPanelVectors * tiles.lanes),
          m_block_columns(static_cast<int64_t>(workspace.size - kRowBlockBytes) / kWidestPanelBytes *
                          kWidestPanel),
          m_packed_a(reinterpret_cast<Real*>(workspace.raw_ptr)),
          m_packed_b(reinterpret_cast<Real*>(workspace.raw_ptr + kRowBlockBytes)) {}

    void run(Range rows, Range columns) const {
        if (rows.size() <= (m_product.transpose_b ? kFewRowsTransposed : kFewRows) && m_a.dtype == kDtype)
            columns.begin = run_in_place(rows, columns);
        for (int64_t column = columns.begin; column < columns.end; column += m_block_columns) {
            const Range block{column, std::min(column + m_block_columns, columns.end)};
            const int64_t slabs = ceil_div(m_product.k, kBlockDepth);
            for (int64_t slab = 0; slab < slabs; ++slab) {
                const Range depth = Range{0, m_product.k}.part(slab, slabs);
                const Operand b = pack_b(depth, block);
                for (int64_t row = rows.begin; row < rows.end; row += kBlockRows) {
                    const Range some{row, std::min(row + kBlockRows, rows.end)};
                    multiply_block(block_of_a(some, depth, block), b, some, depth, block,
                                   {some.end, std::min(some.end + kBlockRows + 1, rows.end)});
                }
            }
        }
    }

private:
    static constexpr DTypeEnum kDtype = sizeof(Real) == 8 ? DTypeEnum::Float64 : DTypeEnum::Float32;
    static constexpr int64_t kBlockDepth = kBlockDepthBytes / sizeof(Real);

    /// A block's first element, and the strides to its next row or panel and along the depth.
    struct Operand {
        const Real* data;
        int64_t across, step;
    };

    static View rows_at(Real* data, int64_t pitch) { return View::dense(data, DType(kDtype), 0, pitch); }

    /// Returns the first column that it leaves to the packed path.
    int64_t run_in_place(Range rows, Range columns) const {
        if (m_product.transpose_b) return run_dots(rows, columns);
        if (m_b.dtype != kDtype) return columns.begin;
        columns.end -= columns.size() % m_tiles.lanes;
        for (int64_t first = 0; first < m_product.k; first += kStreamedRows) {
            multiply_block({&m_a.at<Real>(0, rows.begin, first), m_a.row_stride, m_a.column_stride},
                           {&m_b.at<Real>(0, first, columns.begin), m_panel_width, m_b.row_stride}, rows,
                           {first, std::min(first + kStreamedRows, m_product.k)}, columns);
        }
        return columns.end;
    }

    int64_t run_dots(Range rows, Range columns) const {
        if (m_product.transpose_a) return columns.begin;
        const int64_t stride = rows.size() == 1 ? columns.size() : m_tiles.lanes;
        for (int64_t column = columns.begin; column < columns.end; column += stride) {
            for (int64_t row = rows.begin; row < rows.end; ++row) {
                Real* const c = &m_product.c.at<Real>(0, row, column);
                const Dots<Real> job{&m_a.at<Real>(0, row, 0),
                                     m_product.b.from(0, column),
                                     std::min(stride, columns.end - column),
                                     m_product.k,
                                     m_product.accumulate ? c : nullptr,
                                     c};
                if constexpr (kDtype == DTypeEnum::Float64) {
                    m_context.kernels.double_dots(job);
                } else {
                    m_context.kernels.dots(job);
                }
            }
        }
        return columns.end;
    }

    Operand pack_b(Range depth, Range columns) const {
        const int64_t panel_size = depth.size() * m_panel_width;
        const int64_t stride = m_product.transpose_b ? depth.size() : kStreamedRows;
        for (int64_t first = 0; first < depth.size(); first += stride) {
            Real* panel = m_packed_b + first * m_panel_width;
            for (int64_t column = columns.begin; column < columns.end; column += m_panel_width) {
                const int64_t valid = std::min(m_panel_width, columns.end - column);
                m_context.copy({rows_at(panel, m_panel_width), m_b.from(0, depth.begin + first, column),
                                std::min(stride, depth.size() - first), valid,
                                round_up(valid, m_tiles.lanes)});
                panel += panel_size;
            }
        }
        return {m_packed_b, panel_size, m_panel_width};
    }

    /// Copied as it lies, a transposed `a` costs a tile one cache line at each step of the depth. A tile of
    /// few rows uses so little of that line that transposing the block repays itself over a few panels.
    bool gains_from_rows(Range depth, Range columns) const {
        constexpr int64_t kFewTileRows = 3, kManyColumns = 128, kLongDepth = 32;
        return kDtype == DTypeEnum::Float32 && m_tiles.most_rows[kPanelVectors - 1] <= kFewTileRows &&
               columns.size() >= kManyColumns && depth.size() >= kLongDepth;
    }

    Operand block_of_a(Range rows, Range depth, Range columns) const {
        if (m_product.transpose_a && !gains_from_rows(depth, columns)) {
            m_context.copy({rows_at(m_packed_a, kBlockRows), m_product.a.from(0, depth.begin, rows.begin),
                            depth.size(), rows.size()});
            return {m_packed_a, 1, kBlockRows};
        }
        if (!m_product.transpose_a && m_a.dtype == kDtype)
            return {&m_a.at<Real>(0, rows.begin, depth.begin), m_a.row_stride, 1};
        m_context.copy({rows_at(m_packed_a, kBlockDepth), m_a.from(0, rows.begin, depth.begin), rows.size(),
                        depth.size()});
        return {m_packed_a, kBlockDepth, 1};
    }

    /// Meanwhile each tile fetches one strip of `next_rows` of a: a row, or a cache line's columns if a is
    /// transposed.
    void multiply_block(Operand a, Operand b, Range rows, Range depth, Range columns,
                        Range next_rows = {}) const {
        const int64_t most_rows = m_tiles.most_rows[kPanelVectors - 1];
        const int64_t pitch = m_product.c.row_stride;
        const bool adds = m_product.accumulate || depth.begin != 0;
        const auto element = static_cast<int64_t>(DType(m_a.dtype).size());
        const int64_t strip = m_product.transpose_a ? kLineBytes / element : 1;
        const int64_t last_columns = (columns.size() - 1) % m_panel_width + 1;
        for (int64_t row = rows.begin; row < rows.end; row += most_rows) {
            const int64_t count = std::min(most_rows, rows.end - row);
            Tile<Real> tile{a.data + (row - rows.begin) * a.across,
                            a.across,
                            a.step,
                            b.data,
                            b.step,
                            depth.size(),
                            nullptr,
                            pitch,
                            nullptr,
                            pitch,
                            nullptr,
                            m_a.column_stride * element};
            for (int64_t column = columns.begin; column < columns.end; column += m_panel_width) {
                tile.c = &m_product.c.at<Real>(0, row, column);
                tile.addend = adds ? tile.c : nullptr;
                tile.upcoming = next_rows.size() > 0
                                    ? m_a.data + m_a.offset(0, next_rows.begin, depth.begin) * element
                                    : nullptr;
                next_rows.begin += strip;
                column + m_panel_width <= columns.end ? m_tiles.run(count, kPanelVectors, tile)
                                                      : multiply_narrow_tile(tile, count, last_columns);
                tile.b = static_cast<const Real*>(tile.b) + b.across;
            }
        }
    }

    /// A tile whose last vector is partial goes through a buffer.
    void multiply_narrow_tile(const Tile<Real>& tile, int64_t rows, int64_t columns) const {
        const int64_t vectors = ceil_div(static_cast<int>(columns), m_tiles.lanes);
        if (columns == vectors * m_tiles.lanes) return m_tiles.run(rows, vectors, tile);
        alignas(kLineBytes) Real sums[kMostTileRows * kWidestPanel];
        Tile<Real> whole = tile;
        whole.addend = nullptr;
        whole.c = sums;
        whole.c_row = kWidestPanel;
        m_tiles.run(rows, vectors, whole);
        const View c = rows_at(tile.c, tile.c_row);
        m_context.copy({c, rows_at(sums, kWidestPanel), rows, columns, columns, tile.addend ? c : View{}});
    }

    const Context& m_context;
    const Tiles<Real>& m_tiles;
    const Matmul& m_product;
    View m_a, m_b;
    int64_t m_panel_width, m_block_columns;
    Real* m_packed_a;
    Real* m_packed_b;
};

/// Every part reads its rows of a and packs its columns of b, so square parts repeat the least.
int row_parts_for(const Matmul& product, int parts) {
    const auto edges = [&](int down) {
        return ceil_div(product.m, down) + ceil_div(product.n, parts / down);
    };
    int best = 1;
    for (int down = 2; down <= parts && down * kFewRows <= product.m; ++down) {
        if (parts % down == 0 && edges(down) <= edges(best)) best = down;
    }
    return best;
}

template <class Real>
void share_out(Context& context, const Tiles<Real>& tiles, const Matmul& product, Workspace workspace) {
    const auto b_elements = static_cast<double>(product.n) * static_cast<double>(product.k);
    const auto c_elements = static_cast<double>(product.n) * static_cast<double>(product.m);
    const double bytes = (b_elements + c_elements) * sizeof(Real);
    const int parts = context.threads.worth(
        context.multiply_time(b_elements * static_cast<double>(product.m)) + context.read_time(bytes, bytes));
    const int down = row_parts_for(product, parts);
    const size_t each = workspace.size / context.threads.count() / kLineBytes * kLineBytes;
    context.threads.run(parts, [&](int part) {
        const Range vectors = Range{0, ceil_div(product.n, tiles.lanes)}.part(part / down, parts / down);
        if (vectors.size() == 0) return;
        Part<Real>(context, tiles, product, {workspace.raw_ptr + part * each, each})
            .run(Range{0, product.m}.part(part % down, down),
                 {vectors.begin * tiles.lanes, std::min(vectors.end * tiles.lanes, product.n)});
    });
}

}  // namespace

size_t multiply_workspace_bytes(const Context& context, int64_t result_elements) {
    constexpr int64_t kResultsPerPanel = 4096;
    const int64_t most_panels = std::max<int64_t>(context.cache_bytes / 2 / kWidestPanelBytes, 1);
    const int64_t panels = std::clamp<int64_t>(result_elements / kResultsPerPanel, 1, most_panels);
    return context.threads.count() * (kRowBlockBytes + panels * kWidestPanelBytes);
}

void multiply(Context& context, const Matmul& product, Workspace workspace) {
    if (product.m == 0 || product.n == 0) return;
    if (product.k == 0) {
        if (!product.accumulate) context.copy({product.c, {}, product.m, product.n});
    } else if (product.c.dtype == DTypeEnum::Float64) {
        share_out(context, context.kernels.double_tiles(), product, workspace);
    } else {
        share_out(context, context.kernels.tiles(DTypeEnum::Float32), product, workspace);
    }
}

}  // namespace rondo::cpu
