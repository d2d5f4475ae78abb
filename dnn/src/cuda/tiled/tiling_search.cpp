#include "cuda/tiled/tiling_search.h"

#include <algorithm>

#include "cuda/tiled/tiling_cost.h"

namespace rondo::cuda::tiled {
namespace {

using recurrent::Problem;

/// Shares out the shared memory, and says whether it is enough.
bool size_rings(Tiling& tiling, Format format, int shared_bytes) {
    const int room = shared_bytes - kSlotsOffset;
    const int weights = tiling.variant.slab_bytes(format),
              operands = tiling.crews * tiling.variant.operand_slab_bytes(format);
    tiling.weight_slots =
        tiling.keeps_weights ? tiling.slabs() : std::min(room / (weights + operands), kMostOperandSlots);
    if (tiling.weight_slots > kMostWeightSlots) return false;
    tiling.operand_slots = std::min((room - tiling.weight_slots * weights) / operands, kMostOperandSlots);
    // A 16-bit slab stays in its slot until the next one multiplies.
    return tiling.operand_slots >= (tiling.variant.operand_bytes(format) == 2 ? 2 : 1);
}

/// Neighbouring blocks that read the same bytes at the same time get them sooner, so they should share the
/// larger of their two streams.
bool gains_from_pairs(const Tiling& tiling, Format format) {
    return !tiling.keeps_weights && tiling.row_groups % 2 == 0 &&
           tiling.variant.slab_bytes(format) > tiling.crews * tiling.variant.operand_slab_bytes(format);
}

}  // namespace

std::vector<TilingPlan> possible_tilings(const Context& context, const Problem& problem, int input_depth) {
    const Format format = format_of(problem);
    const auto plane = static_cast<int>(padded(problem.hidden_size));
    // A single step would not repay the conversion of its operands.
    const bool bounded = has_bounded_h(problem) && problem.steps > 1;
    std::vector<TilingPlan> plans;
    for (const Variant variant : kVariants) {
        if (variant.cell != problem.cell || variant.backward != problem.backward ||
            variant.bounded != bounded || !variant.exists_in(format))
            continue;
        for (const auto& [keeps_weights, crews] : {std::pair{true, 1}, {true, 2}, {false, 1}, {false, 2}}) {
            Tiling tiling{};
            tiling.variant = variant;
            tiling.keeps_weights = keeps_weights;
            tiling.crews = crews;
            tiling.unit_tiles = ceil_div(plane, variant.units);
            tiling.row_groups = static_cast<int>(ceil_div(problem.batch, kTileRows * tiling.group_tiles()));
            tiling.input_depth = input_depth;
            tiling.state_depth = problem.backward ? variant.gates() * plane : plane;
            const int columns = problem.directions * tiling.unit_tiles;
            int blocks = std::min(columns * tiling.row_groups, context.multiprocessors);
            tiling.pairs_rows = blocks == columns * tiling.row_groups && gains_from_pairs(tiling, format);
            if (keeps_weights) blocks -= blocks % columns;
            if (blocks == 0 || !size_rings(tiling, format, context.shared_bytes_per_block)) continue;
            plans.push_back(priced(problem, tiling, blocks));
        }
    }
    return plans;
}

}  // namespace rondo::cuda::tiled
