// In microseconds. The constants are fitted to tilings timed on an H200.
#include "cuda/tiled/tiling_cost.h"

#include <algorithm>
#include <cmath>

#include "cuda/bulk_cost.h"
#include "cuda/soft_maximum.h"

namespace rondo::cuda::tiled {
namespace {

using recurrent::Problem;

struct Constants {
    /// From one tile's last store to the first load that depends on it.
    double hop;
    /// A slab's overhead, and its wait for L2 when the ring has one slot.
    double slab, fetch;
    double cell, value, unaligned_store;
    /// What a crew's cells lose to the other crew's when both run at once.
    double contention;
    double packed_megabyte;
};

/// By pass, for 16-bit and then for scaled operands.
constexpr Constants kConstants[2][2] = {
    {{1.38, 0.009, 0.7, 0.44, 0.0042, 0.0104, 0.67, 0.5},
     {1.1, 0.235, 0.34, 0.13, 0.015, 0.0076, 0.45, 0.91}},
    {{1.76, 0.007, 0.59, 0.36, 0.0076, 0, 0.69, 0.37}, {2.03, 0.176, 0.32, 0.33, 0.0161, 0, 0.76, 0.47}}};
constexpr Constants kBoundedConstants{0.69, 0.07, 0.47, 0.71, 0.0094, 0.0078, 0.33, 1.27};

/// Blocks that stream their weights go on to the next step's tiles, but those wait for all units of their
/// rows.
double turns_of(const Tiling& tiling, double groups, int blocks) {
    if (tiling.keeps_weights) return std::ceil(groups / blocks);
    return std::max<double>(groups / blocks, ceil_div(tiling.unit_tiles, blocks));
}

class Model {
public:
    Model(const Problem& problem, const Tiling& tiling, int blocks)
        : m_problem(problem),
          m_tiling(tiling),
          m_format(format_of(problem)),
          m_element(element_bytes(m_format)),
          m_costs(tiling.variant.bounded ? kBoundedConstants
                                         : kConstants[problem.backward ? 1 : 0][m_element / 4]),
          m_plane(static_cast<int>(padded(problem.hidden_size))),
          m_groups(1.0 * problem.directions * tiling.unit_tiles * tiling.row_groups),
          m_turns(turns_of(tiling, m_groups, blocks)),
          m_weight_bytes(1.0 * problem.directions * tiling.unit_tiles * tiling.slabs() *
                         tiling.variant.slab_bytes(m_format)) {}

    /// The slowest of a tile's way round, a crew's work, the tensor cores' work and the traffic.
    double step() const {
        constexpr double kColumn = 0.00074;
        const double tensor =
            m_tiling.group_tiles() * m_tiling.variant.columns() * (2 * parts_of(m_format) - 1) * kColumn;
        const double slab = tensor + m_costs.slab + m_costs.fetch / m_tiling.operand_slots;
        const double tile = m_tiling.slabs() * slab + cell_time();
        // x's product runs while the tile waits for h.
        const double latency = tile + m_costs.hop - m_tiling.input_slabs() * slab;
        const double crew = m_turns / (m_tiling.keeps_weights ? m_tiling.crews : 1) * tile;
        constexpr double kStoredUnit = 2.9e-6;
        const double slowest = soft_maximum<4>(
            {latency, crew, m_turns * m_tiling.slabs() * tensor, cache_time(), memory_time()});
        return slowest + conversion_time() + kStoredUnit * rows() * m_plane;
    }

    double start() const {
        constexpr double kLaunches = 4.8, kLastRoundShare = 0.4;
        return kLaunches + m_costs.packed_megabyte * m_weight_bytes / 1e6 + state_time() +
               (m_problem.backward ? kLastRoundShare * step() : 0);
    }

private:
    double rows() const { return static_cast<double>(m_problem.directions * m_problem.batch); }

    /// To load and store the states. Many of them move at the memory's full rate.
    double state_time() const {
        constexpr double kFew = 1e6, kEachOfFew = 14e-6, kEachOfMany = 4e-6;
        const double states = rows() * m_plane;
        return kEachOfFew * std::min(states, kFew) + kEachOfMany * std::max(states - kFew, 0.0);
    }

    bool splits_sectors() const {
        constexpr int kSectorBytes = 32;
        return m_plane * m_element % kSectorBytes != 0;
    }

    double cell_time() const {
        constexpr double kSplitSectors = 1.33;
        const int64_t hidden = m_problem.hidden_size;
        const int stores = hidden % run_length(m_format) == 0 ? 0 : 1 + static_cast<int>(hidden % 2);
        const double values = (m_tiling.variant.gates() + 1) * (splits_sectors() ? kSplitSectors : 1);
        const double unit = m_costs.value * values + m_costs.unaligned_store * stores;
        return (m_costs.cell + std::min(m_tiling.variant.units, m_plane) * unit) *
               (1 + m_costs.contention * (m_tiling.group_tiles() - 1));
    }

    double conversion_time() const {
        constexpr double kValuesPerMicrosecond = 8.8e5;
        return m_tiling.variant.bounded ? rows() * m_tiling.input_depth / kValuesPerMicrosecond : 0;
    }

    double cache_time() const {
        constexpr double kBytesPerMicrosecond = 7.2e6;
        const double operands = m_groups * m_tiling.group_tiles() * m_tiling.slabs() *
                                m_tiling.variant.operand_slab_bytes(m_format);
        return (operands + (m_tiling.keeps_weights ? 0 : m_weight_bytes * m_tiling.row_groups)) /
               kBytesPerMicrosecond;
    }

    double memory_time() const {
        constexpr double kBytesPerMicrosecond = 2.3e6, kUncachedShare = 0.38;
        const int gates = m_tiling.variant.gates() * m_plane;
        const int inputs = m_tiling.input_depth != 0 ? m_tiling.input_depth : gates;
        const int row = m_problem.backward
                            ? 2 * gates + 3 * m_plane
                            : inputs + m_plane + (m_problem.has_reserve ? gates + 2 * m_plane : 0);
        return rows() * row * m_element / kBytesPerMicrosecond +
               kUncachedShare * uncached_cost(m_weight_bytes);
    }

    const Problem& m_problem;
    const Tiling& m_tiling;
    Format m_format;
    int m_element;
    Constants m_costs;
    int m_plane;
    /// Of tiles in a step, and how many of them a block takes.
    double m_groups, m_turns;
    double m_weight_bytes;
};

}  // namespace

TilingPlan priced(const Problem& problem, const Tiling& tiling, int blocks) {
    const Model model(problem, tiling, blocks);
    return {tiling, blocks, model.start(), model.step()};
}

}  // namespace rondo::cuda::tiled
