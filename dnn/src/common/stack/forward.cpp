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
            const View gates = chunk_view(lane_of(task).gates, m_problem.gates_width());
            const View output =
                output_of(task.layer).from(task.first_step, 0, task.direction * m_problem.state_size());
            Sweep& sweep = sweeps.emplace_back(begin_sweep(task));
            const View input = input_matrix(task);
            const bool projects = m_stack.sweeper->needs().projects_inputs;
            sweep.inputs = in_run_order(projects ? input : gates, task);
            sweep.outputs = in_run_order(output, task);
            if (projects) continue;
            projections.push_back({.m = task.steps * m_problem.batch,
                                   .n = m_problem.gates_width(),
                                   .k = padded(m_problem.layer_input_size(task.layer)),
                                   .a = input,
                                   .b = sweep.weights[kInputWeight],
                                   .c = gates,
                                   .transpose_b = true});
        }
        flush();
        in_branches(static_cast<int>(projections.size()), [&](int branch) { queue(projections[branch]); });
        run_sweeps(sweeps);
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
};

}  // namespace

void run_forward(const Stack& stack, const Tensors& tensors, std::byte* workspace) {
    ForwardRun(stack, tensors, workspace).run();
}

}  // namespace rondo::recurrent
