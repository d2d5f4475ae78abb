// In microseconds, fitted on an H200.
#include "cuda/phased/cost.h"

#include <algorithm>
#include <bit>

namespace rondo::cuda::phased {

double tiling_cost(const StepPlan& plan, const Division& division, int stage, const Tiling& tiling,
                   int lanes) {
    constexpr double kTurn = 0.6, kLaterTurnShare = 0.6, kSlab = 0.041, kSplitSlab = 0.062;
    constexpr double kSharedSlab = 0.0091, kSlabOperand = 0.0023, kStreamedSlab = 0.25,
                     kStreamedTraffic = 0.0035;
    constexpr double kGatherRound = 0.45, kPartial = 0.0002;
    const double warps = std::min(ceil_div(plan.stages[stage].result.columns(), kWarpRows), kRoleWarps);
    const double tensor = tiling.slabs * (division.format == Format::FLOAT32 ? kSplitSlab : kSlab);
    const double shared = (tiling.slabs_in_shared * kSharedSlab + tiling.slabs * kSlabOperand) * warps;
    const double turn =
        kTurn + std::max(tensor, shared) +
        tiling.streamed_slabs() * std::max(kStreamedSlab, tiling.blocks() * lanes * kStreamedTraffic);
    const Sharing& sharing = division.stages[plan.backward ? (stage + 1) % plan.stage_count : stage].sharing;
    const int sharers =
        static_cast<int>(std::bit_ceil<unsigned>(ceil_div(tiling.depth_tiles, kPartialsPerThread)));
    const int messages = sharing.span.value() * plan.stages[stage].result.count / 4;
    const double gather = ceil_div(messages * sharers, 2 * kRoleThreads) * kGatherRound +
                          messages * tiling.depth_tiles * kPartial;
    const int turns = ceil_div(tiling.team_rows, kFragmentBatch);
    return turn * (1 + kLaterTurnShare * (turns - 1)) + gather * sharing.share / sharing.span.value();
}

double step_cost(const StepPlan& plan, const Division& division, int lanes) {
    constexpr double kHop = 0.86, kRound = 0.5, kRowSums = 0.8, kRowRound = 0.6;
    // The stages overlap a little, and the mailboxes of a wide batch crowd L2.
    constexpr double kOverlap = 0.85, kValue = 8e-6;
    double cost = 0;
    for (int stage = 0; stage < plan.stage_count; ++stage) {
        const Sharing& sharing = division.stages[stage].sharing;
        const int rounds = ceil_div(sharing.span.value(), kRoleThreads);
        const double cells = plan.spans_rows(stage)
                                 ? (kRowSums + kRowRound * rounds) * sharing.share / sharing.span.value()
                                 : kRound * rounds;
        cost += kOverlap *
                (tiling_cost(plan, division, stage, division.stages[stage].tiling, lanes) + kHop + cells);
    }
    constexpr double kSixteenBits = 0.85;
    if (element_bytes(division.format) == 2) cost *= kSixteenBits;
    const double units = 1.0 * lanes * division.stages[plan.cell_stage()].sharing.units;
    const int planes = std::max(plan.product_planes, plan.operand_planes) + 2;
    return cost + kValue * units * planes * (plan.backward && plan.spans_rows(plan.cell_stage()) ? 2 : 1);
}

double start_cost(const Division& division) {
    constexpr double kLaunches = 5.4, kSlab = 0.71, kStreamedSlab = 0.65;
    const Tiling& tiling = division.stages[0].tiling;
    return kLaunches + kSlab * tiling.slabs + kStreamedSlab * tiling.streamed_slabs();
}

}  // namespace rondo::cuda::phased
