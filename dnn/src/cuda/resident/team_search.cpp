#include "cuda/resident/team_search.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cuda/resident/team_cost.h"

namespace rondo::cuda::resident {
namespace {

constexpr int kWarpSize = 32;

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
            for (team.shape = 0; team.shape < std::ssize(kWarpShapes); ++team.shape) try_shape(team);
        }
    }

    const std::vector<TeamPlan>& plans() const { return m_plans; }

private:
    void try_shape(Team team) {
        const WarpShape shape = kWarpShapes[team.shape];
        if (!is_compiled(shape, m_demand.format, m_demand.backward, m_chip.architecture)) return;
        const int gates = m_cell.gates * team.units;
        const int state = team.blocks * team.units;
        team.row_warps = ceil_div(m_demand.backward ? state : gates, shape.rows * kFragmentSize);
        team.depth_warps = ceil_div(m_demand.backward ? gates : state, shape.depth * kFragmentSize);
        if (team.row_warps * team.depth_warps > kProductWarps) return;
        if (team.blocks == 1) return try_exchange(team, Exchange::LOCAL, m_chip.multiprocessors);
        if (team.blocks <= kMostClusterBlocks)
            try_exchange(team, Exchange::CLUSTER, m_chip.clusters[team.blocks]);
        try_exchange(team, Exchange::MAILBOX, m_chip.multiprocessors / team.blocks);
    }

    void try_exchange(Team team, Exchange exchange, int capacity) {
        const int teams_at_once = capacity / m_demand.lanes;
        if (teams_at_once == 0) return;
        team.exchange = exchange;
        const int most_tile_rows = std::min(kMostTileRows, kCellThreads / team.units * 2);
        for (team.tiles = 1; team.tiles <= kMostTiles; ++team.tiles) {
            // As few rounds of teams as hold the batch, and then as few rows as fill them.
            const int64_t tiles_at_once = int64_t{teams_at_once} * team.tiles;
            const int64_t rounds = ceil_div<int64_t>(m_demand.batch, tiles_at_once * most_tile_rows);
            team.tile_rows = static_cast<int>(ceil_div<int64_t>(m_demand.batch, tiles_at_once * rounds));
            lay_out(team);
            if (team.shared_bytes <= m_chip.shared_bytes) add(team, teams_at_once);
            if (team.tile_rows == 1) break;
        }
    }

    /// Pitches keep each access of a warp off its own banks.
    void lay_out(Team& team) const {
        const WarpShape shape = kWarpShapes[team.shape];
        const int element = element_bytes(m_demand.format);
        const bool backward = m_demand.backward;
        team.group_threads = round_up(team.units * team.row_pairs(), kWarpSize);
        team.groups = std::min(team.tiles, kCellThreads / team.group_threads);

        int bytes = 0;
        const auto book = [&](int size) { return std::exchange(bytes, bytes + round_up(size, 128)); };
        const auto book_lines = [&](int count, int messages, int pitch, int copies) {
            return Lines{book(team.tiles * copies * count * pitch), count, messages, pitch, copies};
        };
        const int depth_bytes = team.depth_warps * shape.depth * kFragmentSize * element;
        team.operand = book_lines(team.tile_rows, team.blocks * team.units * element / kMessageBytes,
                                  round_up(depth_bytes - 64, 128) + 64, 2);
        const int pairs = backward ? team.units / 2 : team.row_warps * shape.rows * kFragmentSize / 2;
        const bool remote = backward && team.exchange != Exchange::LOCAL;
        const int pitch = remote ? pairs * kMessageBytes : round_up(pairs * kMessageBytes, 128) + 32;
        team.partials = book_lines((backward ? team.blocks : 1) * team.depth_warps * team.row_pairs(), pairs,
                                   pitch, backward ? 2 : 1);
        team.states_offset =
            book(team.tiles * team.group_threads * 2 * static_cast<int>(sizeof(State<float>)));
        team.prefetch_offset = book(team.groups * team.group_threads * kPrefetchDepth *
                                    prefetched_planes(m_cell, backward) * 2 * element);
        team.barriers_offset = book(2 * team.tiles * static_cast<int>(sizeof(uint64_t)));
        team.shared_bytes = bytes;
        team.per_block_pairs = Divisor::by(team.units / 2);
        team.per_inbox_line = Divisor::by(team.inbox(backward).messages);
    }

    void add(const Team& team, int teams_at_once) {
        const int teams = static_cast<int>(ceil_div<int64_t>(m_demand.batch, team.rows()));
        const int rounds = ceil_div(teams, teams_at_once);
        teams_at_once = std::min(teams, teams_at_once);
        const TeamCost cost = team_cost(team, m_demand, m_cell, teams_at_once);
        m_plans.push_back({team, teams, teams_at_once, rounds * cost.start, rounds * cost.step});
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
