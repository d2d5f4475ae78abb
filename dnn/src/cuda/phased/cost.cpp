#include "cuda/phased/cost.h"

#include <algorithm>
#include <bit>

namespace rondo::cuda::phased {

double tiling_cost(const StepPlan& plan, const Division& division, int stage, const Tiling& tiling,
                   int lanes) {
    const double warps = std::min(ceil_div(plan.stages[stage].result.columns(), kWarpRows), kRoleWarps);
    const double tensor = tiling.slabs * (division.format == Format::FLOAT32 ? 0.062 : 0.041);
    const double shared = (tiling.slabs_in_shared * 0.0091 + tiling.slabs * 0.0023) * warps;
    const double turn = 0.6 + std::max(tensor, shared) +
                        tiling.streamed_slabs() * std::max(0.25, tiling.blocks() * lanes * 0.0035);
    const Sharing& sharing = division.stages[plan.backward ? (stage + 1) % plan.stage_count : stage].sharing;
    const int sharers =
        static_cast<int>(std::bit_ceil<unsigned>(ceil_div(tiling.depth_tiles, kPartialsPerThread)));
    const int messages = sharing.span.value() * plan.stages[stage].result.count / 4;
    const double gather =
        ceil_div(messages * sharers, 2 * kRoleThreads) * 0.45 + messages * tiling.depth_tiles * 0.0002;
    const int turns = ceil_div(tiling.team_rows, kFragmentBatch);
    return turn * (1 + 0.6 * (turns - 1)) + gather * sharing.share / sharing.span.value();
}

double step_cost(const StepPlan& plan, const Division& division, int lanes) {
    double cost = 0;
    for (int stage = 0; stage < plan.stage_count; ++stage) {
        const Sharing& sharing = division.stages[stage].sharing;
        const int rounds = ceil_div(sharing.span.value(), kRoleThreads);
        cost += tiling_cost(plan, division, stage, division.stages[stage].tiling, lanes) + 0.7 +
                (plan.spans_rows(stage) ? (0.8 + 0.6 * rounds) * sharing.share / sharing.span.value()
                                        : 0.5 * rounds);
    }
    return cost;
}

double start_cost(const StepPlan&, const Division& division, int) {
    return 10 + division.stages[0].tiling.slabs * 0.8;
}

}  // namespace rondo::cuda::phased
