#include <algorithm>

#include "common/stack/stack_run.h"

namespace rondo::recurrent {
namespace {

class ForwardRun : StackRun {
public:
    using StackRun::StackRun;

    void run() {
        m_stack.schedule.for_each_wave(m_problem, [&](std::span<const Task> tasks) { run_wave(tasks); });
        if (m_problem.wants_y && !writes_y_directly(m_problem, m_storage)) join_last_layer();
    }

private:
    void run_wave(std::span<const Task> tasks) {
        std::vector<Sweep> sweeps;
        std::vector<Matmul> projections;
        for (const Task& task : tasks) {
            Sweep& sweep = sweeps.emplace_back(begin_sweep(task));
            const View inputs =
                m_needs.projects_inputs
                    ? sweep_input(task)
                    : projections.emplace_back(projection(task, sweep.weights[kInputWeight])).c;
            sweep.inputs = in_run_order(inputs, task);
            if (task.feeds && !m_problem.has_reserve) continue;
            sweep.outputs = in_run_order(
                output_of(task.layer).from(task.first_step, 0, task.direction * m_problem.state_size()),
                task);
        }
        // Backward counts on the padding, and beside other transfers it costs no launch.
        if (m_problem.has_reserve || has_queued_transfers()) pad_inner_outputs();
        flush();
        project(projections);
        run_sweeps(sweeps);
    }

    View sweep_input(const Task& task) {
        if (task.is_fed) return {};
        const int alignment = m_needs.ragged_input_alignment;
        const View ragged = alignment != 0 && !input_is_ready(task) ? ragged_input(task) : View{};
        return ragged && ragged.rows_aligned_to(alignment) ? ragged : input_matrix(task);
    }

    Matmul projection(const Task& task, const View& weight) {
        const int64_t width = m_problem.layer_input_size(task.layer);
        Matmul product{.m = task.steps * m_problem.batch,
                       .n = m_problem.gates_width(),
                       .k = width,
                       .a = as_rows(ragged_input(task), task, width),
                       .b = weight,
                       .c = chunk_view(lane_of(task).gates, m_problem.gates_width()),
                       .transpose_b = true,
                       .tf32 = m_problem.tf32};
        if (product.a && !input_is_ready(task) && m_stack.primitives.prefers_ragged(product)) return product;
        product.k = padded(width);
        product.a = input_matrix(task);
        return product;
    }

    void project(std::span<const Matmul> projections) {
        if (std::ranges::all_of(projections,
                                [&](const Matmul& product) { return m_stack.primitives.is_thin(product); })) {
            for (const Matmul& product : projections) queue(product);
            return flush();
        }
        in_branches(static_cast<int>(projections.size()), [&](int branch) { queue(projections[branch]); });
    }

    View output_of(int layer) const {
        if (layer < m_problem.layers - 1) return inner_output(layer);
        return !m_problem.wants_y || writes_y_directly(m_problem, m_storage) ? m_tensors[Y]
                                                                             : between_layers(layer);
    }

    void join_last_layer() {
        const View output = output_of(m_problem.layers - 1);
        queue({.destination = m_tensors[Y],
               .extent = {m_problem.steps, m_problem.batch, m_problem.output_size()},
               .source = output,
               .addend = m_problem.sums_directions ? output.from(0, 0, m_problem.state_size()) : View{}});
        flush();
    }

    const Sweeper::Needs m_needs = m_stack.sweeper->needs();
};

}  // namespace

void run_forward(const Stack& stack, const Tensors& tensors, std::byte* workspace) {
    ForwardRun(stack, tensors, workspace).run();
}

}  // namespace rondo::recurrent
