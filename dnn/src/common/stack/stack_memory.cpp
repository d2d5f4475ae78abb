#include "common/stack/stack_memory.h"

#include <algorithm>

#include "common/recurrent/rows.h"
#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

constexpr int64_t kMostRowSums = StackMemory::kFoldRatio * StackMemory::kFoldRatio;

/// The largest padded form of a weight among the layers that need a copy of it. Deeper layers are alike.
int64_t copy_elements(const Problem& problem, int kind, bool always) {
    int64_t elements = 0;
    for (int layer = 0; layer < std::min(problem.layers, 2); ++layer) {
        const WeightShape shape(problem, layer, kind);
        if (always || !shape.is_padded()) elements = std::max(elements, shape.padded_extent().elements());
    }
    return elements;
}

/// The multiply-adds below which a product leaves a GPU room for others. Exact Float32 is far slower per
/// term.
double small_product(const Problem& problem) {
    return problem.dtype.size() == 2 || problem.tf32 ? 1e10 : 3e8;
}

int between_layer_count(const Problem& problem, const Schedule& schedule, DType storage) {
    const bool inner_in_reserve = !problem.backward && problem.has_reserve;
    const int count = (inner_in_reserve ? 0 : problem.layers - 1) +
                      (problem.wants_y && !writes_y_directly(problem, storage) ? 1 : 0);
    return std::min(count, schedule.layers_at_once + 1);
}

}  // namespace

StackMemory::StackMemory(const Problem& problem, const Schedule& schedule, const Sweeper::Needs& needs,
                         const Primitives& primitives)
    : storage(primitives.storage_dtype(problem.dtype)), lanes(schedule.lanes(problem)) {
    const DType real = real_dtype(storage);
    const bool converts = storage != problem.dtype;
    const bool chunked = schedule.chunks(problem) > 1;
    const int64_t rows = schedule.chunk_steps * problem.batch;
    const int64_t gates_width = problem.backward ? GradientRow(problem).width : problem.gates_width();
    const int64_t input_width =
        padded(std::max(problem.input_size, problem.layer_input_size(problem.layers - 1)));
    const int64_t state_width = padded(problem.state_size());
    row_sum_count = std::min(ceil_div(rows, kFoldRatio), kMostRowSums);

    side_by_side = static_cast<double>(rows * problem.gates_width()) *
                       static_cast<double>(std::max(input_width, state_width)) <
                   small_product(problem);

    MemoryPlan plan;
    for (LaneMemory& lane : lanes) {
        for (int kind = 0; kind < kWeightKinds && !problem.prepared; ++kind) {
            lane.padded_weights[kind] =
                plan.book(copy_elements(problem, kind, converts || needs.must_align(kind)), storage);
        }
        lane.staged_input = plan.book(rows * input_width, storage);
        if (!needs.projects_inputs) lane.gates = plan.book(rows * gates_width, storage);
        if (problem.backward)
            lane.staged_dx = side_by_side ? plan.book(rows * input_width, storage) : lane.staged_input;
        if (problem.backward) lane.staged_dy = plan.book(rows * state_width, storage);
        if (problem.has_lengths || problem.has_resets) lane.controls = plan.book(rows, dtype::Int32());
        if (problem.masks_zoneout) lane.zoneout_mask = plan.book(rows * state_width, storage);
        if (chunked) lane.h = plan.book(problem.batch * problem.state_size(), real);
        if (chunked && problem.shape().has_cell_state)
            lane.c = plan.book(problem.batch * problem.hidden_size, real);
        if (!problem.wants_dw) continue;
        for (const WeightKind kind : {kInputWeight, kRecurrentWeight, kProjection}) {
            lane.matrix_sums[kind] = plan.book(copy_elements(problem, kind, converts || chunked), real);
        }
        lane.row_sums = plan.book(row_sum_count * gates_width, real);
        lane.folded_row_sums = plan.book(ceil_div(row_sum_count, kFoldRatio) * gates_width, real);
    }

    between_width =
        padded(problem.backward ? problem.output_size() : problem.directions * problem.state_size());
    between_layers.resize(between_layer_count(problem, schedule, storage));
    for (Region& region : between_layers)
        region = plan.book(problem.steps * problem.batch * between_width, storage);
    sweeper = plan.book(needs.scratch_bytes);
    const int64_t result_rows = problem.wants_dw ? std::max(input_width, state_width) : problem.batch;
    if (!needs.projects_inputs)
        matmul = plan.book(primitives.matmul_workspace_bytes(result_rows * problem.gates_width()));
    bytes = plan.bytes();
}

}  // namespace rondo::recurrent
