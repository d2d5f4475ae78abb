#pragma once

#include "cuda/resident/team_search.h"

namespace rondo::cuda::resident {

/// Microseconds for one round of teams.
struct TeamCost {
    double start, step;
};

TeamCost team_cost(const Chip& chip, const Demand& demand, CellShape cell, const Team& team,
                   int teams_at_once);

}  // namespace rondo::cuda::resident
