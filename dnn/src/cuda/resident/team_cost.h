#pragma once

#include "cuda/resident/team_search.h"

namespace rondo::cuda::resident {

/// Microseconds for one round of teams.
struct TeamCost {
    double start, step;
};

TeamCost team_cost(const Chip& chip, const Demand& demand, CellShape cell, const Team& team,
                   int teams_at_once);
/// What the whole chip's traffic adds where this many teams poll at once. It counts against other algorithms
/// only: the choice among teams is fitted without it.
TeamCost traffic_cost(const recurrent::Problem& problem, const Team& team, int teams);

}  // namespace rondo::cuda::resident
