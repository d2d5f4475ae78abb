#include "common/stack/stack_memory.h"

#include <algorithm>
#include <numeric>

#include "common/device/product_groups.h"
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

int between_layer_count(const Problem& problem, const Schedule& schedule, DType storage) {
    const bool inner_in_reserve = !problem.backward && problem.has_reserve;
    const bool is_one_chain = schedule.chains_layers && schedule.layers_at_once == problem.layers;
    const int count = (inner_in_reserve || is_one_chain ? 0 : problem.layers - 1) +
                      (problem.wants_y && !writes_y_directly(problem, storage) ? 1 : 0);
    return std::min(count, schedule.layers_at_once + 1);
}

using BranchBytes = std::array<size_t, Primitives::kMostBranches>;

Matmul with_dtypes(Matmul product, const Problem& problem, const Primitives& primitives) {
    product.a = product.b = product.c = {.dtype = primitives.storage_dtype(problem.dtype).enumv()};
    product.tf32 = problem.tf32;
    return product;
}

/// The bulk products of one task of a layer, by branch. An empty one is not needed.
std::array<Matmul, kOfState> backward_products(const Problem& problem, int64_t rows, int layer) {
    const int64_t gates = problem.gates_width(), input = padded(problem.layer_input_size(layer));
    std::array<Matmul, kOfState> products;
    products[kOfInput] = {rows, input, gates};
    if (!problem.wants_dw) return products;
    products[kOfInputWeight] = {.m = gates, .n = input, .k = rows, .transpose_a = true};
    products[kOfRecurrentWeights] = {
        .m = gates, .n = padded(problem.state_size()), .k = rows, .transpose_a = true};
    return products;
}

/// The product of one step's state.
Matmul step_product(const Problem& problem) {
    const int64_t gates = problem.gates_width(), state = padded(problem.state_size());
    return problem.backward ? Matmul{problem.batch, state, gates}
                            : Matmul{.m = problem.batch, .n = gates, .k = state, .transpose_b = true};
}

/// The scratch that a wave's group asks for.
size_t group_need(const Problem& problem, const Schedule& schedule, const Primitives& primitives) {
    size_t bytes = 0;
    for (int layer = 0; layer < std::min(problem.layers, 2); ++layer) {
        std::vector<Matmul> group;
        for (int lane = 0; lane < schedule.lanes(problem); ++lane) {
            for (const Matmul& product :
                 backward_products(problem, schedule.chunk_steps * problem.batch, layer))
                group.push_back(with_dtypes(product, problem, primitives));
            if (schedule.defers_state_product)
                group.push_back(with_dtypes(step_product(problem), problem, primitives));
        }
        bytes = std::max(bytes, primitives.groups()->workspace_bytes(group));
    }
    return bytes;
}

/// The scratch that each branch's products ask for.
BranchBytes matmul_needs(const Problem& problem, const Schedule& schedule, const BulkOrder& order,
                         const Primitives& primitives) {
    const int64_t rows = schedule.chunk_steps * problem.batch;
    BranchBytes bytes{order.grouped ? group_need(problem, schedule, primitives) : 0};
    const auto ask = [&](int branch, const Matmul& product) {
        if (product.m != 0)
            bytes[branch] = std::max(
                bytes[branch], primitives.matmul_workspace_bytes(with_dtypes(product, problem, primitives)));
    };
    for (int layer = 0; !order.grouped && layer < std::min(problem.layers, 2); ++layer) {
        if (problem.backward) {
            int branch = 0;
            for (const Matmul& product : backward_products(problem, rows, layer)) ask(branch++, product);
            continue;
        }
        const int64_t width = problem.layer_input_size(layer);
        ask(0, {.m = rows, .n = problem.gates_width(), .k = padded(width), .transpose_b = true});
        if (width % kPack != 0)
            ask(0, {.m = rows, .n = problem.gates_width(), .k = width, .transpose_b = true});
    }
    if (!problem.backward)
        std::fill_n(bytes.begin(), std::min(schedule.lanes(problem), Primitives::kMostBranches), bytes[0]);
    // A sweep's own products have all branches' scratch.
    ask(schedule.defers_state_product ? kOfState : 0, step_product(problem));
    return bytes;
}

/// Where a lane's matrices are summed, unless that is in the caller's own.
void book_matrix_sums(LaneMemory& lane, MemoryPlan& plan, const Problem& problem, const Schedule& schedule,
                      DType storage) {
    const bool chunked = schedule.chunks(problem) > 1;
    const DType summed = matrix_sum_dtype(storage, chunked);
    for (const WeightKind kind : {kInputWeight, kRecurrentWeight, kProjection}) {
        const size_t needed = summed.size(copy_elements(problem, kind, summed != problem.dtype));
        // After its only sweep, nothing reads weight_hh's copy.
        const bool reuses = kind == kRecurrentWeight && !chunked && !schedule.defers_state_product &&
                            needed != 0 && needed <= lane.padded_weights[kind].bytes;
        lane.weight_sums[kind] = reuses ? lane.padded_weights[kind] : plan.book(needed);
    }
}

/// A group needs them only to carry sums from chunk to chunk in a wider dtype.
void book_carried_sums(LaneMemory& lane, MemoryPlan& plan, const Problem& problem, DType real) {
    for (const WeightKind kind : {kInputWeight, kRecurrentWeight, kProjection, kInputBias, kRecurrentBias})
        lane.weight_sums[kind] = plan.book(copy_elements(problem, kind, true), real);
}

void book_matmul(StackMemory& memory, MemoryPlan& plan, const BranchBytes& needs) {
    const size_t all = std::accumulate(needs.begin(), needs.end(), size_t{0});
    if (!memory.order.side_by_side || all == 0) {
        memory.matmul = plan.book(std::ranges::max(needs));
        return;
    }
    const double share =
        static_cast<double>(std::min(memory.order.most_branch_bytes, all)) / static_cast<double>(all);
    const size_t start = plan.bytes();
    for (size_t branch = 0; branch < needs.size(); ++branch)
        memory.branch_matmul[branch] =
            plan.book(static_cast<size_t>(share * static_cast<double>(needs[branch])));
    memory.matmul = {start, plan.bytes() - start};
}

}  // namespace

int64_t StackMemory::pitch(int64_t width) const {
    // A group's loads of a row that starts on a cache line touch half as many lines.
    constexpr int64_t kLineBytes = 128, kLeastLines = 8;
    const int64_t line = kLineBytes / static_cast<int64_t>(storage.size());
    return order.grouped && width > kLeastLines * line ? round_up(width, line) : width;
}

StackMemory::StackMemory(const Problem& problem, const Schedule& schedule, const Sweeper::Needs& needs,
                         const Primitives& primitives)
    : storage(primitives.storage_dtype(problem.dtype)),
      order(problem, schedule, primitives),
      lanes(schedule.lanes(problem)) {
    const DType real = real_dtype(storage);
    const bool converts = storage != problem.dtype;
    const bool chunked = schedule.chunks(problem) > 1;
    const int64_t rows = schedule.chunk_steps * problem.batch;
    const int64_t gates_width = problem.backward ? GradientRow(problem).width : problem.gates_width();
    const int64_t state_width = padded(problem.state_size());
    const int64_t staged_width =
        std::max(padded(std::max(problem.input_size, problem.layer_input_size(problem.layers - 1))),
                 problem.backward ? state_width : 0);
    if (order.folds_vectors && (chunked || rows > order.last_fold_rows))
        row_sum_count = std::min(ceil_div(rows, kFoldRatio), kMostRowSums);

    MemoryPlan plan;
    for (LaneMemory& lane : lanes) {
        for (int kind = 0; kind < kWeightKinds && !problem.prepared; ++kind) {
            lane.padded_weights[kind] =
                plan.book(copy_elements(problem, kind, converts || needs.must_align(kind)), storage);
        }
        lane.staged_input = plan.book(rows * pitch(staged_width), storage);
        lane.staged_gradient =
            order.shares_staging ? lane.staged_input : plan.book(rows * pitch(staged_width), storage);
        if (!needs.projects_inputs) lane.gates = plan.book(rows * pitch(gates_width), storage);
        if (problem.has_lengths || problem.has_resets) lane.controls = plan.book(rows, dtype::Int32());
        if (problem.masks_zoneout) lane.zoneout_mask = plan.book(rows * state_width, storage);
        if (chunked || schedule.defers_state_product) lane.h = plan.book(problem.batch * state_width, real);
        if (chunked && problem.shape().has_cell_state)
            lane.c = plan.book(problem.batch * problem.hidden_size, real);
        if (!problem.wants_dw) continue;
        if (!order.grouped) book_matrix_sums(lane, plan, problem, schedule, storage);
        if (order.grouped && chunked && real != problem.dtype) book_carried_sums(lane, plan, problem, real);
        lane.row_sums = plan.book(row_sum_count * gates_width, real);
        lane.folded_row_sums = plan.book(ceil_div(row_sum_count, kFoldRatio) * gates_width, real);
    }

    between_width =
        padded(problem.backward ? problem.output_size() : problem.directions * problem.state_size());
    between_layers.resize(between_layer_count(problem, schedule, storage));
    for (Region& region : between_layers)
        region = plan.book(problem.steps * problem.batch * between_width, storage);
    sweeper = plan.book(needs.scratch_bytes);
    if (!needs.projects_inputs) book_matmul(*this, plan, matmul_needs(problem, schedule, order, primitives));
    bytes = plan.bytes();
}

}  // namespace rondo::recurrent
