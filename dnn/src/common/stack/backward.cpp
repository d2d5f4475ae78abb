#include "common/recurrent/weights.h"
#include "common/stack/stack_run.h"

namespace rondo::recurrent {
namespace {

class BackwardRun : StackRun {
public:
    BackwardRun(const Stack& stack, const Tensors& tensors, std::byte* workspace)
        : StackRun(stack, tensors, workspace),
          m_saved(m_problem),
          m_row(m_problem),
          m_real(real_dtype(m_storage)) {}

    void run() {
        m_stack.schedule.for_each_wave(m_problem, [&](std::span<const Task> tasks) { run_wave(tasks); });
    }

private:
    void run_wave(std::span<const Task> tasks) {
        std::vector<Sweep> sweeps;
        std::vector<View> inputs;
        for (const Task& task : tasks) {
            Sweep& sweep = sweeps.emplace_back(begin_sweep(task));
            sweep.inputs = in_run_order(output_gradient(task), task);
            sweep.outputs = in_run_order(gradient_rows(task), task);
            inputs.push_back(wanted(task, kInputWeight) != nullptr ? input_matrix(task) : View{});
        }
        flush();
        run_sweeps(sweeps);
        // In this order, since the input's gradient may be staged where the input was.
        enum Branch { kOfInputWeight, kOfRecurrentWeights, kOfVectors, kOfInput, kBranches };
        static_assert(kBranches <= Primitives::kMostBranches);
        in_branches(m_problem.wants_dw ? kBranches : 1, [&](int branch) {
            for (size_t i = 0; i < tasks.size(); ++i) {
                switch (m_problem.wants_dw ? branch : kOfInput) {
                    case kOfInputWeight: add_matrix_gradient(tasks[i], kInputWeight, inputs[i], {}); break;
                    case kOfRecurrentWeights: add_recurrent_gradients(tasks[i]); break;
                    case kOfVectors: add_vector_gradients(tasks[i]); break;
                    default: add_input_gradient(tasks[i], sweeps[i].weights[kInputWeight]);
                }
            }
        });
    }

    View gradient_rows(const Task& task) const { return chunk_view(lane_of(task).gates, m_row.width); }
    std::byte* wanted(const Task& task, int kind) const {
        return m_tensors.weight_gradients[task.sweep][kind];
    }

    /// The task's chunk of the gradient of its own direction's output.
    View output_gradient(const Task& task) {
        const bool last = task.layer == m_problem.layers - 1;
        const int64_t width = m_problem.state_size();
        const int64_t column = m_problem.sums_directions ? 0 : task.direction * width;
        const View sequence = (last ? m_tensors[DY] : between_layers(task.layer)).from(0, 0, column);
        if (!sequence) return {};
        const View chunk = sequence.from(task.first_step);
        if (chunk.dtype == m_storage.enumv() && width % kPack == 0 && chunk.rows_aligned_to(kPack))
            return chunk;
        const Transfer staged = staging(task, lane_of(task).staged_dy, sequence, width);
        queue(staged);
        return staged.destination;
    }

    void add_input_gradient(const Task& task, const View& weight) {
        const View sequence = task.layer == 0 ? m_tensors[DX] : between_layers(task.layer - 1);
        if (!sequence) return;
        const int64_t width = m_problem.layer_input_size(task.layer);
        const RandomMask dropout = task.layer == 0 ? RandomMask{} : dropout_after(task.layer - 1);
        const bool completes = task.follows_other_direction || m_problem.directions == 1;
        const bool masks = completes && dropout.state != nullptr;
        // Buffers between layers are padded, so a product can write all of a row.
        const View direct =
            masks ? View{} : as_matrix(sequence, task, task.layer == 0 ? width : padded(width));
        const View staged = chunk_view(lane_of(task).staged_dx, padded(width));
        matmul({.m = task.steps * m_problem.batch,
                .n = padded(width),
                .k = m_problem.gates_width(),
                .a = gradient_rows(task),
                .b = weight,
                .c = direct ? direct : staged,
                .accumulate = direct && task.follows_other_direction});
        if (direct) return;
        const View chunk = sequence.from(task.first_step);
        queue({.destination = chunk,
               .extent = {task.steps, m_problem.batch, width},
               .source = staged,
               .addend = task.follows_other_direction ? chunk : View{},
               .mask = masks ? dropout : RandomMask{},
               .first_step = task.first_step});
        flush();  // the other direction may add to this chunk next
    }

    void add_recurrent_gradients(const Task& task) {
        const View saved = m_stack.reserve.saved(m_tensors.reserve, task.sweep).from(task.first_step);
        const View previous_h = saved.from(0, 0, m_saved.previous_h);
        const View inner = saved.from(0, 0, m_saved.inner);

        add_matrix_gradient(task, kRecurrentWeight, previous_h,
                            m_problem.cell == CellKind::RESET_BEFORE_GRU ? inner : View{});
        add_matrix_gradient(task, kProjection, inner, {});
    }

    /// gradient rowsᵀ · operand, where the last gate may have an operand of its own.
    void add_matrix_gradient(const Task& task, WeightKind kind, const View& operand,
                             const View& last_gate_operand) {
        std::byte* const gradient = wanted(task, kind);
        if (gradient == nullptr) return;
        const WeightShape shape(m_problem, task.layer, kind);
        const Extent extent = shape.padded_extent();
        const View dense = shape.dense_view(gradient, m_problem.dtype);
        const bool direct = task.starts && task.ends && shape.is_padded() && m_storage == m_problem.dtype;
        const View sums =
            direct ? dense : shape.padded_view(lane_of(task).matrix_sums[kind].in(m_workspace), m_real);
        const auto multiply = [&](int64_t first_gate, int64_t gates, const View& by) {
            matmul({.m = gates * extent.rows,
                    .n = extent.columns,
                    .k = task.steps * m_problem.batch,
                    .a = gradient_rows(task).from(0, 0, m_row.column[kind] + first_gate * extent.rows),
                    .b = by,
                    .c = sums.from(first_gate),
                    .transpose_a = true,
                    .accumulate = !task.starts});
        };
        multiply(0, extent.steps - (last_gate_operand ? 1 : 0), operand);
        if (last_gate_operand) multiply(extent.steps - 1, 1, last_gate_operand);
        if (task.ends && !direct) queue({.destination = dense, .extent = shape.extent(), .source = sums});
    }

    void add_vector_gradients(const Task& task) {
        constexpr WeightKind kVectors[] = {kInputBias,      kRecurrentBias, kPeepholeWeight, kGammaInput,
                                           kGammaRecurrent, kGammaCell,     kBetaCell};
        View totals;
        for (const WeightKind kind : kVectors) {
            if (wanted(task, kind) == nullptr) continue;
            const WeightShape shape(m_problem, task.layer, kind);
            const bool per_row = shape.extent().rows > 1;
            if (!per_row && !totals) totals = sum_gradient_rows(task);
            View source = (per_row ? gradient_rows(task) : totals).from(0, 0, m_row.column[kind]);
            source.step_stride = padded(m_problem.hidden_size);
            if (task.ends)
                queue({.destination = shape.dense_view(wanted(task, kind), m_problem.dtype),
                       .extent = shape.extent(),
                       .source = source});
        }
    }

    /// Adds the chunk to the lane's partial sums. After the last chunk, the result's first row is the total.
    View sum_gradient_rows(const Task& task) const {
        View sums = View::dense(lane_of(task).row_sums.in(m_workspace), m_real, 0, m_row.width);
        View spare = View::dense(lane_of(task).folded_row_sums.in(m_workspace), m_real, 0, m_row.width);
        int64_t count = m_stack.memory.row_sum_count;
        m_stack.primitives.fold_rows(
            {sums, gradient_rows(task), count, task.steps * m_problem.batch, m_row.width, !task.starts});
        while (task.ends && count > 1) {
            const int64_t fewer = ceil_div(count, StackMemory::kFoldRatio);
            m_stack.primitives.fold_rows({spare, sums, fewer, count, m_row.width, false});
            std::swap(sums, spare);
            count = fewer;
        }
        return sums;
    }

    SavedRow m_saved;
    GradientRow m_row;
    DType m_real;
};

}  // namespace

void run_backward(const Stack& stack, const Tensors& tensors, std::byte* workspace) {
    BackwardRun(stack, tensors, workspace).run();
}

}  // namespace rondo::recurrent
