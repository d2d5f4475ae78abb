#include "common/stack/backward_run.h"

namespace rondo::recurrent {

BackwardRun::InputGradient BackwardRun::input_gradient(const Swept& task) const {
    const bool first = task.layer == 0;
    const int64_t width = m_problem.layer_input_size(task.layer);
    const bool completes = task.follows_other_direction || m_problem.directions == 1;
    return {first ? m_tensors[DX] : (task.feeds ? View{} : between_layers(task.layer - 1)),
            width,
            first ? width : padded(width),
            completes && !first ? dropout_after(task.layer - 1) : RandomMask{},
            {.m = task.steps * m_problem.batch,
             .n = padded(width),
             .k = m_problem.gates_width(),
             .a = task.gradient_rows,
             .b = task.input_weight}};
}

Transfer BackwardRun::completion(const Task& task, const InputGradient& gradient, const View& source,
                                 const View& addend) const {
    return {.destination = gradient.sequence.from(task.first_step),
            .extent = {task.steps, m_problem.batch, gradient.written},
            .source = source,
            .valid = {task.steps, m_problem.batch, gradient.width},
            .addend = addend,
            .mask = gradient.dropout,
            .first_step = task.first_step};
}

void BackwardRun::group_input_gradients(std::span<const Swept> wave) {
    const bool merges = m_problem.directions == 2 && wave.front().first_step == wave.back().first_step;
    for (const Swept& task : wave.subspan(merges ? 1 : 0)) {
        const InputGradient gradient = input_gradient(task);
        if (!gradient.sequence) continue;
        const View chunk = gradient.sequence.from(task.first_step);
        queue(GroupedProduct{.product = gradient.product,
                             .result = {chunk, task.follows_other_direction && !merges ? chunk : View{},
                                        m_problem.batch, gradient.written},
                             .second_a = merges ? wave.front().gradient_rows : View{},
                             .second_b = merges ? wave.front().input_weight : View{}});
        if (gradient.dropout.state != nullptr) queue(completion(task, gradient, chunk, {}));
    }
}

void BackwardRun::add_input_gradient(const Swept& task) {
    InputGradient gradient = input_gradient(task);
    if (!gradient.sequence) return;
    if (task.follows_other_direction) flush();
    const View direct =
        gradient.dropout.state != nullptr ? View{} : as_matrix(gradient.sequence, task, gradient.written);
    const View staged = chunk_view(lane_of(task).staged_gradient, gradient.product.n);
    gradient.product.c = direct ? direct : staged;
    gradient.product.accumulate = direct && task.follows_other_direction;
    queue(gradient.product);
    if (!direct)
        queue(completion(task, gradient, staged,
                         task.follows_other_direction ? gradient.sequence.from(task.first_step) : View{}));
}

Matmul BackwardRun::state_product(const Swept& task, const View& result, bool accumulate) const {
    return {.m = m_problem.batch,
            .n = padded(m_problem.state_size()),
            .k = m_problem.gates_width(),
            .a = task.gradient_rows.from(0, 0, m_row.column[kRecurrentWeight]),
            .b = task.recurrent_weight,
            .c = result,
            .accumulate = accumulate};
}

void BackwardRun::group_state_gradient(const Swept& task) {
    const View state = m_tensors[DHX].from(task.sweep);
    if (state)
        queue(GroupedProduct{state_product(task), {state, state, m_problem.batch, m_problem.state_size()}});
}

void BackwardRun::add_state_gradient(const Swept& task) {
    const View state = m_tensors[DHX].from(task.sweep);
    if (!state) return;
    const int64_t width = m_problem.state_size();
    const View matrix = as_rows(state, task, width);
    const bool direct =
        (matrix.dtype == m_storage.enumv() || matrix.dtype == m_real.enumv()) && is_padded(matrix, width);
    const View staged = View::dense(lane_of(task).h.in(m_workspace), m_real, 0, padded(width));
    queue(state_product(task, direct ? matrix : staged, direct));
    if (!direct)
        queue(Transfer{
            .destination = state, .extent = {1, m_problem.batch, width}, .source = staged, .addend = state});
}

}  // namespace rondo::recurrent
