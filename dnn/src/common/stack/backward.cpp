#include <algorithm>

#include "common/stack/backward_run.h"

namespace rondo::recurrent {

Wave BackwardRun::sweep(std::span<const Task> tasks) {
    std::vector<Sweep> sweeps;
    Wave wave;
    for (const Task& task : tasks) {
        const View rows = chunk_view(lane_of(task).gates, m_stack.memory.pitch(m_row.width));
        Sweep& sweep = sweeps.emplace_back(begin_sweep(task));
        sweep.inputs = in_run_order(output_gradient(task), task);
        sweep.outputs = in_run_order(rows, task);
        wave.push_back({task, rows, sweep.weights[kInputWeight], sweep.weights[kRecurrentWeight]});
        if (wanted(task, kInputWeight) != nullptr)
            wave.back().input = m_order.shares_staging ? input_in_place(task) : input_matrix(task);
    }
    flush();
    run_sweeps(sweeps);
    return wave;
}

void BackwardRun::finish_in_group(Wave wave) {
    stage_inputs(wave);
    for (const Swept& task : wave) {
        add_matrix_gradient(task, kInputWeight, task.input, {});
        add_recurrent_gradients(task);
    }
    if (m_stack.schedule.defers_state_product) {
        for (const Swept& task : wave)
            fits_group(task.recurrent_weight, m_tensors[DHX]) ? group_state_gradient(task)
                                                              : add_state_gradient(task);
    }
    if (std::ranges::all_of(
            wave, [&](const Swept& task) { return fits_group(task.input_weight, m_tensors[DX]); })) {
        group_input_gradients(wave);
    } else {
        for (const Swept& task : wave) add_input_gradient(task);
    }
    if (m_order.folds_vectors) add_vector_gradients(wave);
    flush();
}

bool BackwardRun::fits_group(const View& weight, const View& result) {
    return reinterpret_cast<uintptr_t>(weight.data) % 16 == 0 && result.column_stride == 1;
}

void BackwardRun::finish_in_branches(Wave wave) {
    // The input's gradient may be staged where the input is, and must then follow it in one branch.
    const bool stages_input =
        std::ranges::any_of(wave, [&](const Swept& task) { return awaits_input(task); });
    const int of_input = stages_input ? kOfInputWeight : kOfInput;
    in_branches(m_stack.schedule.defers_state_product ? kBackwardBranches : kOfState, [&](int branch) {
        if (branch == kOfInputWeight) add_input_weight_gradients(wave, stages_input);
        if (branch == kOfVectors) add_vector_gradients(wave);
        for (const Swept& task : wave) {
            if (branch == kOfRecurrentWeights) add_recurrent_gradients(task);
            if (branch == of_input) add_input_gradient(task);
            if (branch == kOfState) add_state_gradient(task);
        }
    });
}

View BackwardRun::output_gradient(const Task& task) {
    if (task.is_fed) return {};
    const bool last = task.layer == m_problem.layers - 1;
    const int64_t width = m_problem.state_size();
    const int64_t column = m_problem.sums_directions ? 0 : task.direction * width;
    const View sequence = (last ? m_tensors[DY] : between_layers(task.layer)).from(0, 0, column);
    if (!sequence) return {};
    const View chunk = sequence.from(task.first_step);
    const bool has_padding = !last && m_problem.output_size() == width;
    if (chunk.dtype == m_storage.enumv() && is_padded(chunk, has_padding ? padded(width) : width))
        return chunk;
    const Transfer staged = staging(task, lane_of(task).staged_gradient, sequence, width);
    queue(staged);
    return staged.destination;
}

bool BackwardRun::awaits_input(const Swept& task) const {
    return wanted(task, kInputWeight) != nullptr && !task.input;
}

void BackwardRun::stage_inputs(Wave& wave) {
    for (Swept& task : wave) {
        if (awaits_input(task)) task.input = input_matrix(task);
    }
    flush();
}

void run_backward(const Stack& stack, const Tensors& tensors, std::byte* workspace) {
    BackwardRun(stack, tensors, workspace).run();
}

}  // namespace rondo::recurrent
