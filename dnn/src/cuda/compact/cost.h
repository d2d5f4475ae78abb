#pragma once

#include "common/stack/schedule.h"
#include "cuda/compact/block.h"

namespace rondo::cuda::compact {

struct BlockPlan {
    Shape shape;
    recurrent::Schedule schedule;
    /// The most of any layer.
    int input_panels = 0;
    int threads = 0, shared_bytes = 0;
    /// On one multiprocessor.
    int blocks_at_once = 0;
    const void* kernel = nullptr;
    /// Microseconds.
    double run_cost = 0, step_cost = 0;

    double cost(const recurrent::Problem& problem) const {
        return schedule.cost(problem, run_cost, step_cost, problem.backward);
    }
};

/// The plan with its costs filled in.
BlockPlan priced(BlockPlan plan, const recurrent::Problem& problem, int multiprocessors);

}  // namespace rondo::cuda::compact
