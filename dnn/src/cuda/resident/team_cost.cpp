#include "cuda/resident/team_cost.h"

#include <algorithm>

namespace rondo::cuda::resident {

TeamCost team_cost(const Team& team, const Demand& demand, CellShape cell, int teams_at_once) {
    const WarpShape shape = kWarpShapes[team.shape];
    const bool scaled = element_bytes(demand.format) == 4;
    const int per_scheduler = ceil_div(team.row_warps * team.depth_warps, 4);
    const double mma = shape.rows * shape.depth * (demand.format == Format::FLOAT32 ? 3 : 1);
    const double product =
        120 + per_scheduler * (mma * 6.5 + (scaled ? shape.depth * 15 : 0)) + (scaled ? 80 : 0);
    const int sources = (demand.backward ? team.blocks : cell.gates) * team.depth_warps;
    const double cells = 300 + 6 * sources + (scaled ? 100 : 0);
    const Lines& inbox = team.inbox(demand.backward);
    const double bytes = inbox.count * inbox.messages * kMessageBytes;
    const double traffic = team.exchange == Exchange::LOCAL ? 0 : bytes / 20;
    const double hop =
        team.exchange == Exchange::LOCAL ? 30 : (team.exchange == Exchange::CLUSTER ? 250 : 1400);
    const double busy =
        team.exchange == Exchange::MAILBOX ? product + 600 + traffic : std::max(product, traffic);
    const double step = std::max({product + cells + hop + traffic, team.tiles * busy,
                                  ceil_div(team.tiles, team.groups) * (cells + 300)});
    return {5.0 + 0.0 * teams_at_once, step / 1750};
}

}  // namespace rondo::cuda::resident
