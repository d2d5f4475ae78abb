// How fused sweeps are shared between threads, and the cost model that chooses.
#pragma once

#include "common/stack/schedule.h"
#include "cpu/context.h"
#include "cpu/recurrent/sweep_job.h"

namespace rondo::cpu {

/// Directions, layers and groups of batch rows meet only between chunks of time. Slices of the hidden units
/// meet after every step, and in return each core reads only its own slice of the weights.
struct Split {
    static constexpr int kMostLanes = 8;
    /// The steps by which a projector leads.
    static constexpr int64_t kLead = 12;

    /// Each works a chunk behind the one below it. Forward only.
    int layers = 1;
    int groups = 1;
    int slices = 1;
    /// A second thread computes the input's products just ahead of the steps. Forward only.
    bool projector = false;
    /// Otherwise the calling thread takes every part.
    bool threaded = false;

    int parts_per_lane() const { return groups * slices * (projector ? 2 : 1); }
};

Split cheapest_split(const Context& context, const recurrent::Problem& problem);
/// Microseconds for all layers and steps, leaving out backward's bulk products.
double cost_of(const Context& context, const recurrent::Problem& problem, Split split);

SweepShape shape_for(const Context& context, const recurrent::Problem& problem, Split split);
recurrent::Schedule forward_schedule(const recurrent::Problem& problem, const SweepShape& shape, Split split);

}  // namespace rondo::cpu
