#include "common/stack/schedule.h"

#include <algorithm>

#include "common/recurrent/rows.h"

namespace rondo::recurrent {
namespace {

/// Long enough that a chunk's launches cost a few per cent at the widest batches.
constexpr size_t kChunkBudgetBytes = size_t{96} << 20;
/// The fixed microseconds of the bulk operations round one task. Backward's tasks in a wave share launches.
constexpr double kForwardTaskCost = 3.1;
constexpr double kBackwardWaveCost = 8, kBackwardTaskCost = 2;
/// The same where a wave's projections are so small that they share a launch.
constexpr double kThinTerms = 2e7, kThinWaveCost = 2.3, kThinTaskCost = 0.31;

/// Of bringing some rows of a layer's input to its sweep.
double input_cost(const Problem& problem, const Primitives& primitives, const Sweeper::Needs& needs,
                  int64_t rows, int layer) {
    const int64_t width = problem.layer_input_size(layer);
    // Only x is ever ragged. A product that takes it as it is loses about as much as the copy would.
    const double padding = layer == 0 && needs.pads_input(width)
                               ? primitives.transfer_cost(problem.dtype.size(rows * width))
                               : 0;
    if (needs.projects_inputs) return padding;
    return padding + primitives.matmul_cost({.m = rows,
                                             .n = problem.gates_width(),
                                             .k = padded(width),
                                             .a = {.dtype = problem.dtype.enumv()},
                                             .tf32 = problem.tf32});
}

}  // namespace

Schedule Schedule::within_budget(const Problem& problem, DType storage, int layers_at_once,
                                 bool stores_gates) {
    // LayerNormLSTM's wider gradient rows would make its chunks so short that their launches matter.
    const int64_t gates = std::min(problem.backward ? GradientRow(problem).width : problem.gates_width(),
                                   2 * problem.gates_width());
    const int64_t width =
        (stores_gates ? gates : 0) + padded(std::max(problem.input_size, problem.output_size()));
    const size_t step_bytes = storage.size(problem.batch * width * layers_at_once * problem.directions);
    const auto most_steps = static_cast<int64_t>(std::max<size_t>(kChunkBudgetBytes / step_bytes, 1));
    return {layers_at_once, ceil_div(problem.steps, ceil_div(problem.steps, most_steps))};
}

double Schedule::cost(const Problem& problem, double run_cost, double step_cost,
                      bool has_bulk_products) const {
    const int64_t groups = ceil_div(problem.layers, layers_at_once);
    const int64_t lagging_waves = lag(problem.layers - groups);
    const auto waves = static_cast<double>(groups * chunks(problem) + lagging_waves);
    const auto steps = static_cast<double>(groups * problem.steps + lagging_waves * chunk_steps);
    const auto tasks = static_cast<double>(problem.sweeps() * chunks(problem));
    const double sweeps = waves * run_cost + steps * step_cost;
    if (!has_bulk_products) return sweeps;
    if (problem.backward) return sweeps + waves * kBackwardWaveCost + tasks * kBackwardTaskCost;
    const double terms =
        static_cast<double>(chunk_steps * problem.batch * problem.gates_width()) *
        static_cast<double>(std::max(problem.input_size, problem.layer_input_size(problem.layers - 1)));
    return sweeps +
           (terms < kThinTerms ? waves * kThinWaveCost + tasks * kThinTaskCost : tasks * kForwardTaskCost);
}

double Schedule::whole_cost(const Problem& problem, const Primitives& primitives,
                            const Sweeper::Needs& needs) const {
    const double others = cost(problem, needs.run_cost, needs.step_cost, !needs.projects_inputs);
    if (problem.backward) return others;
    const int64_t rows = chunk_steps * problem.batch;
    return others + static_cast<double>(problem.directions * chunks(problem)) *
                        (input_cost(problem, primitives, needs, rows, 0) +
                         (problem.layers - 1) * input_cost(problem, primitives, needs, rows, 1));
}

void Schedule::fill_wave(std::vector<Task>& tasks, const Problem& problem, int done, int layers,
                         int64_t wave) const {
    const int64_t last = chunks(problem) - 1;
    tasks.clear();
    for (int lane = 0; lane < layers * problem.directions; ++lane) {
        const int distance = lane / problem.directions;
        const int64_t turn = wave - lag(distance);
        if (turn < 0 || turn > last) continue;
        const int layer = problem.backward ? problem.layers - 1 - done - distance : done + distance;
        const int direction = lane % problem.directions;
        const bool descends = problem.runs_reversed(direction) != problem.backward;
        const int64_t first_step = (descends ? last - turn : turn) * chunk_steps;
        tasks.push_back({.lane = lane,
                         .layer = layer,
                         .direction = direction,
                         .sweep = layer * problem.directions + direction,
                         .first_step = first_step,
                         .steps = std::min(chunk_steps, problem.steps - first_step),
                         .descends = descends,
                         .starts = turn == 0,
                         .ends = turn == last,
                         .follows_other_direction = problem.directions == 2 && 2 * turn + direction > last,
                         .is_fed = chains_layers && distance > 0,
                         .feeds = chains_layers && distance + 1 < layers});
    }
}

}  // namespace rondo::recurrent
