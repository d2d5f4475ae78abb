#include "cpu/recurrent/split.h"

#include <algorithm>
#include <utility>

namespace rondo::cpu {

using recurrent::Problem;
using recurrent::Schedule;

namespace {

/// Packing costs about as much as this many steps, or this many rows, on weights where they lie.
constexpr int64_t kStepsWorthPacking = 4;
constexpr int64_t kRowsWorthPacking = 8;

/// Hoisted rows that repay fetching weight_ih and weight_hh in turn, and sums that repay a chunk's fork.
constexpr int64_t kHoistedRows = 96;
constexpr int64_t kChunkSums = int64_t{1} << 19;
/// Layers that run at once wait for one chunk each at either end, so they want many chunks.
constexpr int64_t kChunksPerLayer = 6;

// Microseconds.
constexpr double kMeetingCost = 0.6;
constexpr double kPanelCost = 0.05;
constexpr double kGateVectorCost = 0.003;

/// Rows that lie a multiple of 1 KiB apart would compete for a few cache sets.
int64_t pitch_for(int64_t width) {
    constexpr int64_t kLine = kLineBytes / sizeof(float);
    const int64_t pitch = round_up(width, kLine);
    return pitch % 256 == 0 ? pitch + kLine : pitch;
}

Panels panels_of(const Context& context, const Problem& problem) {
    const int lanes = context.kernels.lanes;
    return problem.backward ? Panels(problem.hidden_size, 1, lanes) : Panels::forward(problem, lanes);
}

/// From this many rows on, one step's product uses weight_ih well enough without hoisting.
int64_t wide_rows(const Context& context, const Problem& problem) {
    constexpr int64_t kForCachedWeights = 12, kForStreamedWeights = 24;
    const int64_t weights = problem.gates_width() * problem.layer_input_size(problem.layers - 1);
    const bool cached = std::cmp_less(problem.dtype.size(weights), context.cache_bytes);
    return cached ? kForCachedWeights : kForStreamedWeights;
}

/// Large layers that run at once compete for the cache that the cores share, and so read more slowly.
double crowding(Split split, double bytes_per_core) {
    constexpr double kLargeBytes = 2 << 20, kSlowdown = 1.5;
    return split.layers > 1 && bytes_per_core >= kLargeBytes ? kSlowdown : 1;
}

/// Microseconds for one part's step.
double step_cost(const Context& context, const Problem& problem, const SweepShape& shape, Split split) {
    const auto rows = static_cast<double>(ceil_div(problem.batch, split.groups));
    const int64_t panels = ceil_div(shape.panels.count, split.slices);
    const auto sums = static_cast<double>(problem.shape().gates *
                                          std::min(panels * shape.panels.units, problem.hidden_size));
    const auto bytes_for = [&](int64_t depth) {
        return sums * static_cast<double>(problem.dtype.size(depth));
    };
    const auto multiplying_for = [&](int64_t depth) {
        return context.multiply_time(rows * sums * static_cast<double>(depth));
    };

    const int64_t input_size = problem.backward ? 0 : problem.layer_input_size(problem.layers - 1);
    const int64_t depth = problem.hidden_size + (shape.hoists ? 0 : input_size);
    const double saved = shape.looks_ahead ? bytes_for(problem.hidden_size) / 2 / split.slices : 0;
    // A lone step finds its weights in the cache only if all the layers' fit.
    const double resident = bytes_for(depth) * (problem.steps == 1 ? problem.layers : 1);
    const double reading = context.read_time(bytes_for(depth) - saved, resident) * crowding(split, resident);
    const double multiplying = multiplying_for(depth);
    // The two never overlap perfectly.
    const double product = std::max(reading, multiplying) + std::min(reading, multiplying) / 8;
    const double cells = static_cast<double>(panels * shape.panels.passes) * kPanelCost +
                         rows * sums / static_cast<double>(shape.panels.lanes) * kGateVectorCost;
    const double hoisted = multiplying_for(shape.hoists ? input_size : 0);
    if (split.projector) {
        const double lead = static_cast<double>(Split::kLead) / static_cast<double>(problem.steps);
        return std::max(product + cells, hoisted) + lead * hoisted + kMeetingCost / Split::kLead;
    }
    const double exchange =
        Context::stream_time(rows * static_cast<double>(shape.operand_pitch * sizeof(float)));
    const bool meets = split.slices > 1 && problem.steps * shape.phases() > 1;
    return product + cells + hoisted +
           static_cast<double>(meets ? shape.phases() : 0) * (kMeetingCost + exchange);
}

/// Calls visit(split) for each way to use at most this many threads per direction.
void for_each_threaded_split(const Context& context, const Problem& problem, int threads, const auto& visit) {
    const bool pipelines = !problem.backward && problem.directions == 1;
    const int most_layers = std::min({pipelines ? problem.layers : 1, Split::kMostLanes, threads});
    const int64_t panels = panels_of(context, problem).count;
    for (int layers = 1; layers <= most_layers; ++layers) {
        const int each = threads / layers;
        for (int groups = 1; groups <= each && groups <= problem.batch; ++groups) {
            for (int slices = 1; groups * slices <= each && slices <= panels; ++slices)
                visit(Split{layers, groups, slices, false, true});
        }
        const Split beside{.layers = layers, .projector = true, .threaded = true};
        if (each >= 2 && shape_for(context, problem, beside).hoists) visit(beside);
    }
}

}  // namespace

SweepShape shape_for(const Context& context, const Problem& problem, Split split) {
    const Panels panels = panels_of(context, problem);
    const int64_t operands_per_unit = problem.backward ? problem.shape().gates : 1;
    const int64_t units = round_up(problem.hidden_size, panels.lanes);
    const int64_t rows = ceil_div(problem.batch, split.groups);
    const int most_rows = context.kernels.tiles(problem.dtype.enumv()).most_rows[panels.vectors(0) - 1];
    // Backward's first step has no product, and its last product is a plain one.
    const bool packed = problem.backward ? problem.steps > 1
                                         : problem.prepared || problem.steps >= kStepsWorthPacking ||
                                               problem.steps * problem.batch >= kRowsWorthPacking;
    return {
        .cell = problem.cell,
        .panels = panels,
        .panel_depth = operands_per_unit * panels.units,
        .operand_pitch = pitch_for(operands_per_unit * units),
        .state_pitch = pitch_for(units),
        .saved_row = recurrent::SavedRow(problem),
        .gradient_row = recurrent::GradientRow(problem),
        .packed = packed,
        .hoists = packed && !problem.backward && rows < std::min(wide_rows(context, problem), problem.steps),
        .looks_ahead = packed && problem.steps > 1 && panels.passes == 1 && 2 * rows <= most_rows &&
                       panels.count >= 2 * int64_t{split.slices},
        .usual_functions = problem.has_usual_functions()};
}

Schedule forward_schedule(const Problem& problem, const SweepShape& shape, Split split) {
    const int64_t least = shape.hoists ? 2 * Split::kLead : 1;
    int64_t steps = shape.hoists && !split.projector ? kHoistedRows / ceil_div(problem.batch, split.groups)
                                                     : kChunkSums / (problem.batch * problem.gates_width());
    if (split.layers > 1) steps = std::min(steps, problem.steps / (kChunksPerLayer * split.layers));
    // Chunks are even, since one direction starts with the last while the other starts with the first.
    const int64_t chunks =
        std::max<int64_t>(problem.steps / std::max(steps, split.layers > 1 ? ceil_div(least, 2) : least), 1);
    return {split.layers, ceil_div(problem.steps, chunks)};
}

double cost_of(const Context& context, const Problem& problem, Split split) {
    const SweepShape shape = shape_for(context, problem, split);
    const Schedule schedule =
        problem.backward ? Schedule{1, problem.steps} : forward_schedule(problem, shape, split);
    const int64_t rounds = ceil_div(problem.layers, split.layers);
    const int64_t lagging = problem.layers - rounds;
    const auto steps = static_cast<double>(rounds * problem.steps + lagging * schedule.chunk_steps);
    const auto waves = static_cast<double>(rounds * schedule.chunks(problem) + lagging);
    const double step = step_cost(context, problem, shape, split);
    return split.threaded ? steps * step + waves * context.threads.fork_cost()
                          : steps * step * problem.directions;
}

Split cheapest_split(const Context& context, const Problem& problem) {
    Split best;
    double least = cost_of(context, problem, best);
    for_each_threaded_split(context, problem, context.threads.count() / problem.directions, [&](Split split) {
        if (const double cost = cost_of(context, problem, split); cost < least) {
            best = split;
            least = cost;
        }
    });
    return best;
}

}  // namespace rondo::cpu
