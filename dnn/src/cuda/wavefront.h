#pragma once

#include <algorithm>
#include <optional>

#include "common/stack/schedule.h"

namespace rondo::cuda {

/// The sweeps that one launch of a persistent kernel can hold.
constexpr int kMostWavefrontLanes = 4;

/// Small blocks that start early, behind a kernel that fills the chip with this many rows, crowd onto the
/// first multiprocessors that it leaves. They stay there for the whole sweep.
inline bool would_crowd(int64_t steps, int64_t batch) {
    constexpr int64_t kManyRows = 1024;
    return steps * batch >= kManyRows;
}

template <class Plan>
struct Wavefront {
    Plan plan;
    recurrent::Schedule schedule;
    double cost;
};

/// Tries each number of layers at once with `plan_for(schedule)`, which gives an optional Plan with a
/// run_cost and a step_cost. Short chunks fill a wavefront sooner, and long ones need fewer launches.
template <class Plan>
std::optional<Wavefront<Plan>> cheapest_wavefront(const recurrent::Problem& problem, auto plan_for) {
    const int most_layers =
        problem.directions == 1 && problem.steps > 1 ? std::min(problem.layers, kMostWavefrontLanes) : 1;
    std::optional<Wavefront<Plan>> best;
    for (int layers = 1; layers <= most_layers; ++layers) {
        auto schedule = recurrent::Schedule::within_budget(problem, problem.dtype, layers);
        const std::optional<Plan> plan = plan_for(schedule);
        while (plan) {
            const double cost = schedule.cost(problem, plan->run_cost, plan->step_cost);
            if (!best || cost < best->cost) best = {*plan, schedule, cost};
            if (layers == 1 || schedule.chunk_steps == 1) break;
            const int64_t chunks = schedule.chunks(problem);
            schedule.chunk_steps =
                std::min(schedule.chunk_steps - 1, ceil_div(problem.steps, chunks + 1 + chunks / 4));
        }
    }
    return best;
}

}  // namespace rondo::cuda
