#include "cuda/resident/team_search.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "cuda/context.h"
#include "cuda/resident/team_cost.h"

namespace rondo::cuda::resident {
namespace {

class Search {
public:
    Search(const Chip& chip, const Demand& demand)
        : m_chip(chip), m_demand(demand), m_cell(recurrent::Model{.cell = demand.cell, .dtype = {}}.shape()) {
        for (int units = kPack; units <= kCellThreads; units += kPack) {
            Team team{};
            team.units = units;
            team.blocks = ceil_div(demand.hidden_size, units);
            // Fewer units would do for this many blocks.
            if ((units - kPack) * team.blocks >= demand.hidden_size) continue;
            for (const Route route : kRoutes) {
                team.route = route;
                if (route.backward() == demand.backward && route.bounded() == demand.bounded) try_route(team);
            }
        }
    }

    const std::vector<TeamPlan>& plans() const { return m_plans; }

private:
    /// How many such teams the chip runs at once.
    int capacity(const Team& team) const {
        if ((team.blocks == 1) != (team.route.exchange == Exchange::LOCAL)) return 0;
        if (!team.route.clustered()) return m_chip.multiprocessors / team.blocks;
        return team.blocks <= kMostClusterBlocks ? m_chip.clusters[team.blocks] : 0;
    }

    void try_route(Team team) {
        const int teams_at_once = capacity(team) / m_demand.lanes;
        if (teams_at_once == 0) return;
        const int gates = m_cell.gates;
        const int all_units = team.blocks * team.units;
        const bool scatters = team.route.scatters();
        const int rows = m_demand.backward ? (scatters ? all_units : team.units) : gates * team.units;
        team.depth = m_demand.backward ? gates * (scatters ? team.units : all_units) : all_units;
        team.per_gate = Divisor(m_demand.backward ? team.depth / gates : gates);
        team.per_block_pairs = Divisor(team.units / 2);
        for (const WarpShape shape : shapes_of(team.route)) {
            if (!is_compiled(shape, m_demand.format, team.route, m_chip.architecture)) continue;
            team.shape = shape;
            team.row_warps = ceil_div(rows, shape.rows * kFragmentSize);
            team.depth_warps = ceil_div(team.depth, shape.depth * kFragmentSize);
            if (team.product_threads() > kProductThreads) continue;
            for (team.thread_rows = 1; team.thread_rows <= 2; ++team.thread_rows)
                try_tiles(team, teams_at_once);
        }
    }

    void try_tiles(Team team, int teams_at_once) {
        const int most_tile_rows = std::min(kMostTileRows, kCellThreads * team.thread_rows / team.units * 2);
        for (team.tiles = 1; team.tiles <= kMostTiles; ++team.tiles) {
            // As few rounds of teams as hold the batch, and then as few rows as fill them.
            const int64_t tiles_at_once = int64_t{teams_at_once} * team.tiles;
            const int64_t rounds = ceil_div<int64_t>(m_demand.batch, tiles_at_once * most_tile_rows);
            team.tile_rows = static_cast<int>(ceil_div<int64_t>(m_demand.batch, tiles_at_once * rounds));
            if (team.tile_rows < team.thread_rows) break;
            team.group_threads = round_up(team.units * team.row_pairs() / team.thread_rows, kWarpSize);
            team.groups = std::min(team.tiles, kCellThreads / team.group_threads);
            size_traffic(team);
            lay_out(team);
            const bool summable = team.sources >= 1 && team.sources <= most_sources(team.route);
            if (summable && team.shared_bytes <= m_chip.shared_bytes) add(team, teams_at_once);
            if (team.tile_rows == 1) break;
        }
    }

    void size_traffic(Team& team) const {
        if (!team.route.scatters()) {
            const int row_bytes = team.depth * team.route.operand_bytes(m_demand.format);
            team.sources = team.depth_warps;
            team.incoming_bytes = team.tile_rows * row_bytes;
            team.mailbox_slot_bytes = ceil_div(row_bytes, kPanelRowBytes) * kPanelBytes;
            return;
        }
        const int senders = team.blocks * team.depth_warps;
        const int messages = team.row_pairs() * team.units / 2;
        // The product warps sum a mailbox down to as many sources as they have threads for.
        team.sources = team.route.polls()
                           ? std::min({senders, most_sources(team.route), team.product_threads() / messages})
                           : senders;
        team.incoming_bytes = senders * messages * kMessageBytes;
        team.mailbox_slot_bytes = team.blocks * team.incoming_bytes;
    }

    /// The pitches keep the lanes of a warp on different banks.
    void lay_out(Team& team) const {
        const Route route = team.route;
        const int element = element_bytes(m_demand.format);
        const int padded_sources = static_cast<int>(std::bit_ceil<unsigned>(team.sources));
        const int thread_values = padded_sources * (m_demand.backward ? 1 : m_cell.gates);
        const int pitch = (ceil_div(thread_values, 2) | 1) * kMessageBytes;
        team.pair_pitch = team.thread_rows == 1 ? 2 * pitch : pitch;
        team.row_pitch = team.thread_rows == 1 ? pitch : team.units / 2 * pitch;
        team.row_pair_pitch = team.units * pitch + 32;
        const int depth_bytes =
            team.depth_warps * team.shape.depth * kFragmentSize * route.operand_bytes(m_demand.format);
        team.operand_bytes = route.polls() && !route.scatters() ? 0 : depth_bytes * kMostTileRows;
        team.partials_bytes = route.scatters() ? padded_sources * source_bytes(team.thread_rows)
                                               : round_up(team.row_pairs() * team.row_pair_pitch, 128);

        team.partials_offset = kBarrierBytes + 2 * team.operand_bytes;
        team.states_offset =
            team.partials_offset + team.partials_bytes * (route.scatters() && route.clustered() ? 2 : 1);
        team.bounds_offset = team.states_offset + team.group_threads * team.thread_rows * 2 *
                                                      static_cast<int>(sizeof(State<float>));
        team.tile_bytes = team.bounds_offset - kBarrierBytes + (route.bounded() ? kBoundsBytes : 0);
        team.prefetch_offset = kBarrierBytes + team.tiles * team.tile_bytes;
        team.weights_offset =
            team.prefetch_offset + team.groups * team.group_threads * team.thread_rows * kPrefetchDepth *
                                       prefetched_planes(m_cell, m_demand.backward) * 2 * element;
        const int fragments = team.shape.fragments(m_demand.format);
        const int overflow = fragments - register_fragments(fragments, route, m_chip.architecture);
        team.shared_bytes = team.weights_offset + overflow * kFragmentBytes * (kProductThreads / kWarpSize);
    }

    void add(const Team& team, int teams_at_once) {
        const int teams = static_cast<int>(ceil_div<int64_t>(m_demand.batch, team.rows()));
        const int rounds = ceil_div(teams, teams_at_once);
        teams_at_once = std::min(teams, teams_at_once);
        const TeamCost cost = team_cost(m_chip, m_demand, m_cell, team, teams_at_once);
        m_plans.push_back({team, teams, teams_at_once, rounds, rounds * cost.start, rounds * cost.step});
    }

    const Chip& m_chip;
    const Demand& m_demand;
    CellShape m_cell;
    std::vector<TeamPlan> m_plans;
};

}  // namespace

std::optional<TeamPlan> cheapest_team(const Chip& chip, const Demand& demand) {
    const Search search(chip, demand);
    if (search.plans().empty()) return std::nullopt;
    return std::ranges::min(search.plans(), {}, [&](const TeamPlan& plan) {
        return plan.run_cost + demand.steps * plan.step_cost;
    });
}

}  // namespace rondo::cuda::resident
