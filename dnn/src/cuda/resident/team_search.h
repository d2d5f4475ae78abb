#pragma once

#include <optional>

#include "cuda/resident/team.h"

namespace rondo::cuda::resident {

/// What a GPU offers the resident kernel.
struct Chip {
    int architecture, multiprocessors, shared_bytes;
    /// By cluster size, how many run at once; 0 where there are no such clusters.
    std::array<int, kMostClusterBlocks + 1> clusters;
};

/// All that the choice of a team depends on.
struct Demand {
    recurrent::CellKind cell;
    Format format;
    bool backward, bounded;
    int hidden_size, batch, lanes;
    /// Roughly the steps of a launch, which weigh the time to start against the time per step.
    int steps;

    auto operator<=>(const Demand&) const = default;
};

struct TeamPlan {
    Team team;
    /// Per sweep: in all, as many as run at once, and how often that many must run.
    int teams, teams_at_once, rounds;
    /// Microseconds.
    double run_cost, step_cost;
};

/// The cheapest way to spread the work over the chip; nothing if the weights do not fit on it.
std::optional<TeamPlan> cheapest_team(const Chip& chip, const Demand& demand);

}  // namespace rondo::cuda::resident
