#include "cuda/resident/team_cost.h"

#include <algorithm>

namespace rondo::cuda::resident {

TeamCost team_cost(const Team& team, const Demand& demand, CellShape cell, int teams_at_once) {
    const WarpShape shape = team.shape;
    const bool scaled = element_bytes(demand.format) == 4;
    const int per_scheduler = ceil_div(team.row_warps * team.depth_warps, 4);
    const double mma = shape.rows * shape.depth * (demand.format == Format::FLOAT32 ? 3 : 1);
    const double product =
        120 + per_scheduler * (mma * 6.5 + (scaled ? shape.depth * 15 : 0)) + (scaled ? 80 : 0);
    const double cells = 300 + 6 * team.sources * (demand.backward ? 1 : cell.gates) + (scaled ? 100 : 0);
    const Exchange exchange = team.route.exchange;
    const double traffic = exchange == Exchange::LOCAL ? 0 : team.incoming_bytes / 20.0;
    const double hop = exchange == Exchange::LOCAL ? 30 : (exchange == Exchange::CLUSTER ? 250 : 1400);
    const double busy = exchange == Exchange::MAILBOX ? product + 600 + traffic : std::max(product, traffic);
    const double step = std::max({product + cells + hop + traffic, team.tiles * busy,
                                  ceil_div(team.tiles, team.groups) * (cells + 300)});
    return {5.0 + 0.0 * teams_at_once, step / 1750};
}

}  // namespace rondo::cuda::resident
