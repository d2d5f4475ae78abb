// The product with weight_hh at each step, forward and backward. It hands each tile of sums to a cell:
//
//   cell.begin(panel, rows)              before the products of up to kBlockRows rows
//   cell.prefetch(panel, rows)           before a tile's last product
//   cell.finish(panel, rows, sums)       writes these units' columns of the next turn's operand
//
// Rows count from the share's first, and a row of sums is one panel wide.
#pragma once

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/cells/rnn.h"
#include "common/cells/step_control.h"
#include "cpu/recurrent/sweep_job.h"
#include "cpu/simd/entries.h"
#include "cpu/simd/lockstep.h"

namespace rondo::cpu::RONDO_SIMD {

constexpr int64_t kBlockRows = 72;
constexpr int64_t kWidestPanel = kPanelVectors * kLanes;

using Usual = UsualFor<1>;
using Custom = CustomFunctions<VectorMath, Floats>;

RONDO_SIMD_INLINE void with_cell(recurrent::CellKind kind, const auto& action) {
    if (kind == recurrent::CellKind::LSTM) return action(cells::Lstm{});
    if (kind == recurrent::CellKind::GRU) return action(cells::Gru{});
    return action(cells::Rnn{});
}

/// One step of a sweep's view, from a share's first row on.
template <class T>
class StepRows {
public:
    StepRows(const View& view, int64_t step, int64_t first_row)
        : m_first(view ? &view.at<T>(step, first_row, 0) : nullptr), m_pitch(view.row_stride) {}
    StepRows(T* all, int64_t pitch, int64_t first_row = 0)
        : m_first(all != nullptr ? all + first_row * pitch : nullptr), m_pitch(pitch) {}

    explicit operator bool() const { return m_first != nullptr; }
    T* operator[](int64_t row) const { return m_first + row * m_pitch; }
    int64_t pitch() const { return m_pitch; }

    /// The same columns of `count` rows.
    template <int count>
    RONDO_SIMD_INLINE Vectors<count> load(int64_t row, int64_t column) const {
        return load_apart<count>((*this)[row] + column, m_pitch);
    }
    template <int count>
    RONDO_SIMD_INLINE void store(const Vectors<count>& values, int64_t row, int64_t column,
                                 int64_t lanes = kLanes) const {
        store_apart<count>(values, (*this)[row] + column, m_pitch, lanes);
    }

private:
    T* m_first;
    int64_t m_pitch;
};

/// Lengths, resets and zoneout at one step.
class StepOptions {
public:
    StepOptions(const recurrent::Sweep& sweep, int64_t step, int64_t first_row)
        : m_controls(sweep.controls, step, first_row),
          m_mask(sweep.zoneout_mask, step, first_row),
          m_update(static_cast<float>(sweep.zoneout_update)),
          m_has_zoneout(sweep.has_zoneout()) {}

    /// Whether the row just takes its step, as most do.
    bool is_plain(int64_t row) const { return !m_has_zoneout && control(row).bits == StepControl{}.bits; }
    bool are_plain(Range rows) const {
        while (rows.size() > 0 && is_plain(rows.begin)) ++rows.begin;
        return rows.size() == 0;
    }
    StepControl control(int64_t row) const {
        return m_controls ? StepControl{*m_controls[row]} : StepControl{};
    }
    RONDO_SIMD_INLINE Zoneout<Floats> zoneout(int64_t row, int64_t unit, int64_t count) const {
        return {m_has_zoneout, m_mask ? load(m_mask[row] + unit, count) : Floats(m_update)};
    }

private:
    StepRows<int32_t> m_controls;
    StepRows<float> m_mask;
    float m_update;
    bool m_has_zoneout;
};

/// Products with the panels of one packed matrix.
class PanelProducts {
public:
    PanelProducts(const Panels& panels, const PanelWeights& weights)
        : m_panels(panels),
          m_tiles(tiles(weights.dtype)),
          m_data(weights.data),
          m_depth(weights.depth),
          m_line_bytes(panels.width * weights.element_bytes()) {}

    int64_t depth() const { return m_depth; }
    const std::byte* at(int64_t panel, int64_t depth = 0) const {
        return m_data + (panel * m_depth + depth) * m_line_bytes;
    }

    /// c += a·panel over part of the depth, for rows that fit one tile.
    RONDO_SIMD_INLINE void add(int64_t panel, StepRows<float> a, int64_t rows, Range depth, float* c) const {
        if (depth.size() <= 0) return;
        m_tiles.run(rows, m_panels.vectors(panel),
                    {a[0] + depth.begin, a.pitch(), 1, at(panel, depth.begin), m_panels.width, depth.size(),
                     c, m_panels.width, c, m_panels.width});
    }

    /// c = bias + a·panel, calling around(tile's rows, multiply) for the tiles that complete a sum. While the
    /// tiles cross one slab of the panel they fetch the next, and at last what `upcoming` points to.
    RONDO_SIMD_INLINE void multiply(int64_t panel, StepRows<float> a, int64_t rows, const float* bias,
                                    StepRows<float> c, const std::byte* upcoming, const auto& around) const {
        const int64_t vectors = m_panels.vectors(panel);
        const int64_t most_rows = m_tiles.most_rows[vectors - 1];
        const int64_t count = rows <= most_rows ? 1 : ceil_div(rows, most_rows);
        const int64_t slabs = count == 1 ? 1 : ceil_div(m_depth, kSlabDepth);
        const int64_t fetched = count == 1 ? 0 : lesser(m_line_bytes / count, kLineBytes);
        for (int64_t slab = 0; slab < slabs; ++slab) {
            const Range depth = Range{0, m_depth}.part(slab, slabs);
            const bool last = slab == slabs - 1;
            const std::byte* const next = last ? upcoming : at(panel, depth.end);
            for (int64_t index = 0; index < count; ++index) {
                const Range some = Range{0, rows}.part(index, count);
                const auto run = [&] {
                    m_tiles.run(some.size(), vectors,
                                {a[some.begin] + depth.begin, a.pitch(), 1, at(panel, depth.begin),
                                 m_panels.width, depth.size(), slab == 0 ? bias : c[some.begin],
                                 slab == 0 ? 0 : c.pitch(), c[some.begin], c.pitch(),
                                 fetched == 0 ? nullptr : next + index * fetched * depth.size(), fetched});
                };
                last ? around(some, run) : run();
            }
        }
    }

    RONDO_SIMD_INLINE void multiply(int64_t panel, StepRows<float> a, int64_t rows, const float* bias,
                                    StepRows<float> c, const std::byte* upcoming) const {
        multiply(panel, a, rows, bias, c, upcoming, [](Range, const auto& run) { run(); });
    }

private:
    /// Two slabs take a small part of the level 2 cache.
    static constexpr int64_t kSlabDepth = 512;

    const Panels& m_panels;
    const Tiles<float>& m_tiles;
    const std::byte* m_data;
    int64_t m_depth, m_line_bytes;
};

/// One share's products. Turns walk the panels up and down in alternation, so that each starts on what the
/// last left in the cache.
class Recurrence {
public:
    Recurrence(const SweepJob& job, const Share& share, int64_t turns)
        : m_job(job),
          m_shape(*job.shape),
          m_share(share),
          m_products(m_shape.panels, job.weights.recurrent),
          m_rows(share.rows.size()),
          m_turns(turns) {}

    StepRows<float> operand(int64_t turn) const {
        return {operand_of(m_job, m_share.rows, turn), m_shape.operand_pitch};
    }

    /// Looking ahead needs `a` to be operand(turn).
    RONDO_SIMD_INLINE void take_turn(int64_t turn, StepRows<float> a, auto& cell) const {
        if (m_share.panels.size() < m_shape.panels.count) fetch_operand(a);
        m_shape.looks_ahead ? look_ahead(turn, cell) : multiply_whole(turn, a, cell);
    }

private:
    int64_t panel_at(int64_t turn, int64_t index) const {
        return (turn & 1) != 0 ? m_share.panels.end - 1 - index : m_share.panels.begin + index;
    }
    int64_t depth_at(int64_t panel) const { return lesser(panel * m_shape.panel_depth, m_products.depth()); }

    /// Other cores wrote part of it, and a product would miss its lines one at a time.
    void fetch_operand(StepRows<float> a) const {
        constexpr int64_t kLine = kLineBytes / sizeof(float);
        constexpr int64_t kMostLines = 128;
        const int64_t floats = lesser(m_rows * a.pitch(), kMostLines * kLine);
        for (int64_t at = 0; at < floats; at += kLine) fetch(a[0] + at);
    }

    RONDO_SIMD_INLINE void multiply_whole(int64_t turn, StepRows<float> a, auto& cell) const {
        alignas(kLineBytes) float buffer[kBlockRows * kWidestPanel];
        const StepRows<float> sums(buffer, m_shape.panels.width);
        const int64_t blocks = ceil_div(m_rows, kBlockRows);
        for (int64_t block = 0; block < blocks; ++block) {
            const Range rows = Range{0, m_rows}.part(block, blocks);
            const int64_t walk = m_job.earlier_turns + turn + block;
            for (int64_t index = 0; index < m_share.panels.size(); ++index) {
                const int64_t panel = panel_at(walk, index);
                const int64_t next = panel_at(walk, lesser(index + 1, m_share.panels.size() - 1));
                cell.begin(panel, rows, m_products.at(panel));
                m_products.multiply(panel, {a[rows.begin], a.pitch()}, rows.size(), nullptr, sums,
                                    cell.first_read(next, m_products.at(next)),
                                    [&](Range some, const auto& run) {
                                        const Range tile{rows.begin + some.begin, rows.begin + some.end};
                                        cell.prefetch(panel, tile);
                                        run();
                                        cell.finish(panel, tile, sums[some.begin]);
                                    });
            }
        }
    }

    /// With few rows, reading the weights takes longer than multiplying them. But when a turn reaches a
    /// panel, the panels before it have already given their part of the next operand, so that triangle of the
    /// matrix serves this turn and the next in one read. The next turn walks the other way, and reads only
    /// the other triangle. Every turn thus reads half of the share's own square of weights.
    RONDO_SIMD_INLINE void look_ahead(int64_t turn, auto& cell) const {
        const bool descends = (turn & 1) != 0;
        const int64_t turn_floats = m_rows * m_shape.panels.width;
        const Range own{depth_at(m_share.panels.begin), depth_at(m_share.panels.end)};
        float* const all =
            m_job.scratch.partial_sums + 2 * m_share.rows.begin * m_shape.panels.count * m_shape.panels.width;
        for (int64_t index = 0; index < m_share.panels.size(); ++index) {
            const int64_t panel = panel_at(turn, index);
            float* const both = all + 2 * panel * turn_floats;
            float* const sums = both + (turn & 1) * turn_floats;
            const auto add = [&](Range depth) { m_products.add(panel, operand(turn), m_rows, depth, sums); };
            const Range diagonal{depth_at(panel), depth_at(panel + 1)};
            const Range done = descends ? Range{diagonal.end, own.end} : Range{own.begin, diagonal.begin};

            if (turn == 0) clear(both, 2 * turn_floats);
            cell.begin(panel, {0, m_rows}, nullptr);
            cell.prefetch(panel, {0, m_rows});
            add({diagonal.begin, turn == 0 ? own.end : diagonal.end});
            add({0, own.begin});
            add({own.end, m_products.depth()});
            // The newest units come last, which gives their cell the time to finish.
            const int64_t older = descends ? lesser(depth_at(panel + 2), done.end) : done.begin;
            for (const Range depth : {Range{older, done.end}, Range{done.begin, older}})
                turn + 1 < m_turns ? m_products.add(panel, operand(0), 2 * m_rows, depth, both) : add(depth);
            cell.finish(panel, {0, m_rows}, sums);
            clear(sums, turn_floats);
        }
    }

    RONDO_SIMD_INLINE static void clear(float* sums, int64_t count) {
        for (int64_t at = 0; at < count; at += kLanes) store(0, sums + at);
    }

    const SweepJob& m_job;
    const SweepShape& m_shape;
    Share m_share;
    PanelProducts m_products;
    int64_t m_rows, m_turns;
};

}  // namespace rondo::cpu::RONDO_SIMD
