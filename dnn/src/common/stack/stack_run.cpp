#include "common/stack/stack_run.h"

#include <utility>

#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

// Even random streams are dropout's and odd ones zoneout's.
uint32_t dropout_stream(int layer) { return 2 * layer; }
uint32_t zoneout_stream(int sweep) { return 2 * sweep + 1; }

}  // namespace

StackRun::StackRun(const Stack& stack, const Tensors& tensors, std::byte* workspace)
    : m_stack(stack),
      m_problem(stack.problem),
      m_tensors(tensors),
      m_workspace(workspace),
      m_storage(stack.memory.storage),
      m_matmul_workspace(stack.memory.matmul.workspace(workspace)),
      m_inner_outputs_are_padded(m_problem.backward || m_problem.sums_directions ||
                                 m_problem.output_size() % kPack == 0) {}

Sweep StackRun::begin_sweep(const Task& task) {
    Sweep sweep;
    sweep.steps = static_cast<int32_t>(task.steps);
    sweep.input_width = static_cast<int32_t>(m_problem.layer_input_size(task.layer));
    sweep.options = m_problem.options[task.direction];
    for (int kind = 0; kind < kWeightKinds; ++kind) sweep.weights[kind] = padded_weight(task, kind);
    sweep.controls = in_run_order(step_controls(task), task);
    sweep.zoneout_mask = in_run_order(zoneout_mask(task), task);
    sweep.zoneout_update = 1.0 - m_problem.zoneout;
    sweep.saved =
        in_run_order(m_stack.reserve.saved(m_tensors.reserve, task.sweep).from(task.first_step), task);
    set_states(sweep, task);
    return sweep;
}

View StackRun::padded_weight(const Task& task, int kind) {
    std::byte* const given = m_tensors.weights[task.sweep][kind];
    if (given == nullptr) return {};
    const WeightShape shape(m_problem, task.layer, kind);
    const View in_place = shape.padded_view(given, m_storage);
    if (m_problem.prepared) return in_place;

    const bool has_form =
        reinterpret_cast<uintptr_t>(given) % 16 == 0 || !m_stack.sweeper->needs().must_align(kind);
    if (has_form && shape.is_padded() && m_storage == m_problem.dtype) return in_place;

    const Transfer copy =
        shape.padding(lane_of(task).padded_weights[kind].in(m_workspace), m_storage, given, m_problem.dtype);

    if (task.starts) queue(copy);
    return copy.destination;
}

View StackRun::step_controls(const Task& task) const {
    std::byte* const controls = lane_of(task).controls.in(m_workspace);
    if (controls == nullptr) return {};
    m_stack.primitives.plan_steps({.controls = reinterpret_cast<int32_t*>(controls),
                                   .lengths = m_tensors.lengths,
                                   .resets = m_tensors.resets,
                                   .first_step = task.first_step,
                                   .steps = task.steps,
                                   .total_steps = m_problem.steps,
                                   .batch = m_problem.batch,
                                   .reverse = m_problem.runs_reversed(task.direction)});
    return View::dense(controls, dtype::Int32(), m_problem.batch, 1);
}

View StackRun::zoneout_mask(const Task& task) {
    if (!m_problem.masks_zoneout) return {};
    const View given = m_tensors.zoneout_mask.from(task.sweep * m_problem.steps);
    Transfer mask = staging(task, lane_of(task).zoneout_mask, given, m_problem.state_size());
    if (!given) {
        mask.fill = 1;
        mask.mask = {m_tensors.random_state, zoneout_stream(task.sweep), m_problem.zoneout};
    }
    queue(mask);
    return mask.destination;
}

void StackRun::set_states(Sweep& sweep, const Task& task) const {
    const auto pick = [&](bool outermost, Role forward, Role backward, Region carried, int64_t width) {
        if (outermost) return m_tensors[m_problem.backward ? backward : forward].from(task.sweep);
        return View::dense(carried.in(m_workspace), real_dtype(m_storage), m_problem.batch, width);
    };
    const LaneMemory& lane = lane_of(task);
    sweep.h_in = pick(task.starts, HX, DHY, lane.h, m_problem.state_size());
    sweep.c_in = pick(task.starts, CX, DCY, lane.c, m_problem.hidden_size);
    sweep.h_out = pick(task.ends, HY, DHX, lane.h, m_problem.state_size());
    sweep.c_out = pick(task.ends, CY, DCX, lane.c, m_problem.hidden_size);
}

View StackRun::input_sequence(const Task& task) const {
    return task.layer == 0 ? m_tensors[X] : inner_output(task.layer - 1);
}

Transfer StackRun::input_staging(const Task& task) const {
    const bool first = task.layer == 0;
    const int64_t width = m_problem.layer_input_size(task.layer);
    Transfer staged = staging(task, lane_of(task).staged_input, input_sequence(task), width);
    staged.destination = chunk_view(lane_of(task).staged_input, m_stack.memory.pitch(padded(width)));
    if (!first) staged.mask = dropout_after(task.layer - 1);
    if (!first && m_problem.sums_directions) staged.addend = staged.source.from(0, 0, width);
    // The padding of x may hold NaN, which a sum over rows would spread. Inner outputs are zero there.
    if (first && m_problem.backward) staged.lengths = m_tensors.lengths;
    return staged;
}

View StackRun::ragged_input(const Task& task) const {
    const Transfer staged = input_staging(task);
    const bool changes = staged.mask.state != nullptr || staged.addend || staged.lengths != nullptr ||
                         staged.source.dtype != m_storage.enumv();
    return changes || staged.source.column_stride != 1 ? View{} : staged.source;
}

View StackRun::input_in_place(const Task& task) const {
    const int64_t width = m_problem.layer_input_size(task.layer);
    return ragged_input(task) ? as_matrix(input_sequence(task), task, task.layer == 0 ? width : padded(width))
                              : View{};
}

View StackRun::input_matrix(const Task& task) {
    if (const View in_place = input_in_place(task)) {
        if (task.layer > 0) pad_inner_outputs();
        return in_place;
    }
    const Transfer staged = input_staging(task);
    queue(staged);
    return staged.destination;
}

void StackRun::pad_inner_outputs() {
    if (std::exchange(m_inner_outputs_are_padded, true)) return;
    const int64_t width = m_problem.output_size();
    const int inner = m_problem.layers - 1;
    const int64_t buffers =
        m_problem.has_reserve ? inner : std::min<int64_t>(inner, std::ssize(m_stack.memory.between_layers));
    for (int layer = 0; layer < buffers; ++layer) {
        queue(Transfer{inner_output(layer).from(0, 0, width),
                       {m_problem.steps, m_problem.batch, padded(width) - width}});
    }
}

View StackRun::as_rows(View chunk, const Task& task, int64_t width) const {
    constexpr int64_t kMostPitch = int64_t{1} << 30;
    if (m_problem.batch == 1) chunk.row_stride = task.steps == 1 ? width : chunk.step_stride;
    const bool even = task.steps == 1 || chunk.step_stride == m_problem.batch * chunk.row_stride;
    return even && chunk.row_stride >= width && chunk.row_stride < kMostPitch ? chunk : View{};
}

View StackRun::as_matrix(const View& sequence, const Task& task, int64_t width) const {
    const View matrix = as_rows(sequence.from(task.first_step), task, width);
    return matrix.dtype == m_storage.enumv() && is_padded(matrix, width) ? matrix : View{};
}

Transfer StackRun::staging(const Task& task, Region region, const View& sequence, int64_t width) const {
    return {.destination = chunk_view(region, padded(width)),
            .extent = {task.steps, m_problem.batch, padded(width)},
            .source = sequence.from(task.first_step),
            .valid = {task.steps, m_problem.batch, width},
            .first_step = task.first_step};
}

RandomMask StackRun::dropout_after(int layer) const {
    const float dropout = m_problem.dropout;
    if (dropout == 0) return {};
    return {m_tensors.random_state, dropout_stream(layer), dropout, dropout < 1 ? 1 / (1.0 - dropout) : 0};
}

View StackRun::between_layers(int turn) const {
    const std::vector<Region>& regions = m_stack.memory.between_layers;
    return chunk_view(regions[turn % regions.size()], m_stack.memory.between_width);
}

View StackRun::inner_output(int layer) const {
    return m_problem.has_reserve ? m_stack.reserve.layer_output(m_tensors.reserve, layer)
                                 : between_layers(layer);
}

void StackRun::flush() {
    if (!m_group.empty()) m_stack.primitives.groups()->run(m_group, m_matmul_workspace);
    if (!m_products.empty() || !m_folds.empty())
        m_stack.primitives.run_together(m_products, m_folds, m_matmul_workspace);
    m_stack.primitives.transfer(m_transfers);
    m_group.clear();
    m_products.clear();
    m_folds.clear();
    m_transfers.clear();
}

void StackRun::in_branches(int branches, const std::function<void(int)>& work) {
    const StackMemory& memory = m_stack.memory;
    const bool at_once = memory.order.side_by_side && branches > 1;
    const auto run_branch = [&](int branch) {
        if (at_once) m_matmul_workspace = memory.branch_matmul[branch].workspace(m_workspace);
        work(branch);
        if (!memory.order.together) flush();
    };
    if (at_once) {
        m_stack.primitives.side_by_side(branches, run_branch);
    } else {
        for (int branch = 0; branch < branches; ++branch) run_branch(branch);
    }
    m_matmul_workspace = memory.matmul.workspace(m_workspace);
    flush();
}

void StackRun::run_sweeps(std::span<const Sweep> sweeps) const {
    m_stack.sweeper->run(sweeps, m_stack.memory.sweeper.in(m_workspace), m_matmul_workspace);
}

}  // namespace rondo::recurrent
