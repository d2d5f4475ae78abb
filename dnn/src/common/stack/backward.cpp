#include <algorithm>

#include "common/recurrent/weights.h"
#include "common/stack/stack_run.h"

namespace rondo::recurrent {
namespace {

constexpr WeightKind kVectors[] = {kInputBias,      kRecurrentBias, kPeepholeWeight, kGammaInput,
                                   kGammaRecurrent, kGammaCell,     kBetaCell};

/// A task whose sweep has been issued, with what its bulk operations read.
struct Swept : Task {
    View gradient_rows, input_weight, recurrent_weight;
    /// Absent while it waits for the staging region that the sweep's own inputs are in.
    View input = {};
};

using Wave = std::vector<Swept>;

class BackwardRun : StackRun {
public:
    BackwardRun(const Stack& stack, const Tensors& tensors, std::byte* workspace)
        : StackRun(stack, tensors, workspace),
          m_order(stack.memory.order),
          m_saved(m_problem),
          m_row(m_problem),
          m_real(real_dtype(m_storage)) {}

    void run() {
        m_stack.schedule.for_each_wave(m_problem, [&](std::span<const Task> tasks) {
            m_order.grouped ? finish_in_group(sweep(tasks)) : finish_in_branches(sweep(tasks));
        });
    }

private:
    Wave sweep(std::span<const Task> tasks) {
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

    void finish_in_group(Wave wave) {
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

    /// A weight that needs no padding is read where it lies, however that is aligned.
    static bool fits_group(const View& weight, const View& result) {
        return reinterpret_cast<uintptr_t>(weight.data) % 16 == 0 && result.column_stride == 1;
    }

    void finish_in_branches(Wave wave) {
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

    bool awaits_input(const Swept& task) const {
        return wanted(task, kInputWeight) != nullptr && !task.input;
    }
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
        const bool has_padding = !last && m_problem.output_size() == width;
        if (chunk.dtype == m_storage.enumv() && is_padded(chunk, has_padding ? padded(width) : width))
            return chunk;
        const Transfer staged = staging(task, lane_of(task).staged_gradient, sequence, width);
        queue(staged);
        return staged.destination;
    }

    /// The gradient of a task's input.
    struct InputGradient {
        /// Absent if it is not wanted.
        View sequence;
        /// Buffers between layers are padded, and the layer below reads all of a row.
        int64_t width, written;
        /// Once both directions are in.
        RandomMask dropout;
        Matmul product;
    };

    InputGradient input_gradient(const Swept& task) const {
        const bool first = task.layer == 0;
        const int64_t width = m_problem.layer_input_size(task.layer);
        const bool completes = task.follows_other_direction || m_problem.directions == 1;
        return {first ? m_tensors[DX] : between_layers(task.layer - 1),
                width,
                first ? width : padded(width),
                completes && !first ? dropout_after(task.layer - 1) : RandomMask{},
                {.m = task.steps * m_problem.batch,
                 .n = padded(width),
                 .k = m_problem.gates_width(),
                 .a = task.gradient_rows,
                 .b = task.input_weight}};
    }

    Transfer completion(const Task& task, const InputGradient& gradient, const View& source,
                        const View& addend) const {
        return {.destination = gradient.sequence.from(task.first_step),
                .extent = {task.steps, m_problem.batch, gradient.written},
                .source = source,
                .valid = {task.steps, m_problem.batch, gradient.width},
                .addend = addend,
                .mask = gradient.dropout,
                .first_step = task.first_step};
    }

    /// Two directions that have the same chunk give one sum.
    void group_input_gradients(std::span<const Swept> wave) {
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

    void add_input_gradient(const Swept& task) {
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
            queue(
                completion(task, gradient, staged,
                           task.follows_other_direction ? gradient.sequence.from(task.first_step) : View{}));
    }

    /// The product that the sweep of a single step left out.
    Matmul state_product(const Swept& task, const View& result = {}, bool accumulate = false) const {
        return {.m = m_problem.batch,
                .n = padded(m_problem.state_size()),
                .k = m_problem.gates_width(),
                .a = task.gradient_rows.from(0, 0, m_row.column[kRecurrentWeight]),
                .b = task.recurrent_weight,
                .c = result,
                .accumulate = accumulate};
    }

    void group_state_gradient(const Swept& task) {
        const View state = m_tensors[DHX].from(task.sweep);
        if (state)
            queue(
                GroupedProduct{state_product(task), {state, state, m_problem.batch, m_problem.state_size()}});
    }

    void add_state_gradient(const Swept& task) {
        const View state = m_tensors[DHX].from(task.sweep);
        if (!state) return;
        const int64_t width = m_problem.state_size();
        const View matrix = as_rows(state, task, width);
        const bool direct =
            (matrix.dtype == m_storage.enumv() || matrix.dtype == m_real.enumv()) && is_padded(matrix, width);
        const View staged = View::dense(lane_of(task).h.in(m_workspace), m_real, 0, padded(width));
        queue(state_product(task, direct ? matrix : staged, direct));
        if (!direct)
            queue(Transfer{.destination = state,
                           .extent = {1, m_problem.batch, width},
                           .source = staged,
                           .addend = state});
    }

    void stage_inputs(Wave& wave) {
        for (Swept& task : wave) {
            if (awaits_input(task)) task.input = input_matrix(task);
        }
        flush();
    }

    void add_input_weight_gradients(Wave& wave, bool stages_input) {
        if (stages_input) stage_inputs(wave);
        for (const Swept& task : wave) add_matrix_gradient(task, kInputWeight, task.input, {});
        if (stages_input) flush();
    }

    void add_recurrent_gradients(const Swept& task) {
        const View saved = m_stack.reserve.saved(m_tensors.reserve, task.sweep).from(task.first_step);
        const View previous_h = saved.from(0, 0, m_saved.previous_h);
        const View inner = saved.from(0, 0, m_saved.inner);

        add_matrix_gradient(task, kRecurrentWeight, previous_h,
                            m_problem.cell == CellKind::RESET_BEFORE_GRU ? inner : View{});
        add_matrix_gradient(task, kProjection, inner, {});
    }

    /// gradient rowsᵀ · operand, where the last gate may have an operand of its own.
    void add_matrix_gradient(const Swept& task, WeightKind kind, const View& operand,
                             const View& last_gate_operand) {
        const WeightShape shape(m_problem, task.layer, kind);
        if (!shape.exists()) return;
        const Extent extent = shape.padded_extent();
        const auto multiply = [&](int64_t first_gate, int64_t gates, const View& by) {
            const Matmul product{
                .m = gates * extent.rows,
                .n = extent.columns,
                .k = task.steps * m_problem.batch,
                .a = task.gradient_rows.from(0, 0, m_row.column[kind] + first_gate * extent.rows),
                .b = by,
                .transpose_a = true};
            m_order.grouped ? group_gates(task, kind, first_gate, product)
                            : add_gates(task, kind, first_gate, product);
        };
        multiply(0, extent.steps - (last_gate_operand ? 1 : 0), operand);
        if (last_gate_operand) multiply(extent.steps - 1, 1, last_gate_operand);
    }

    void add_gates(const Task& task, WeightKind kind, int64_t first_gate, Matmul product) {
        if (wanted(task, kind) == nullptr) return;
        const WeightShape shape(m_problem, task.layer, kind);
        const View dense = shape.dense_view(wanted(task, kind), m_problem.dtype);
        const DType summed = matrix_sum_dtype(m_storage, !(task.starts && task.ends));
        const bool direct = shape.is_padded() && summed == m_problem.dtype;
        const View sums =
            direct ? dense : shape.padded_view(lane_of(task).weight_sums[kind].in(m_workspace), summed);
        product.c = sums.from(first_gate);
        product.accumulate = !task.starts;
        queue(product);
        // It follows the products of all gates.
        if (task.ends && !direct && first_gate == 0)
            queue(Transfer{.destination = dense, .extent = shape.extent(), .source = sums});
    }

    /// A matrix's bias is the sum of the same gradient rows.
    void group_gates(const Task& task, WeightKind kind, int64_t first_gate, const Matmul& product) {
        GroupedProduct grouped{product, outlet(task, kind, first_gate)};
        if (!m_order.folds_vectors && kind != kProjection)
            grouped.sums_of_a = outlet(task, kind == kInputWeight ? kInputBias : kRecurrentBias, first_gate);
        if (!grouped.result.destination) {
            // For the bias alone, any b will do.
            grouped.product.b = product.a;
            grouped.product.n = kPack;
        }
        if (grouped.result.destination || grouped.sums_of_a.destination) queue(grouped);
    }

    /// Where this chunk's part of a weight's gradient goes. A bias is one column.
    Outlet outlet(const Task& task, WeightKind kind, int64_t first_gate) const {
        if (wanted(task, kind) == nullptr) return {};
        const WeightShape shape(m_problem, task.layer, kind);
        View dense = shape.dense_view(wanted(task, kind), m_problem.dtype).from(first_gate);
        View carried =
            m_problem.dtype == m_real
                ? dense
                : shape.padded_view(lane_of(task).weight_sums[kind].in(m_workspace), m_real).from(first_gate);
        Extent extent = shape.extent();
        if (kind == kInputBias || kind == kRecurrentBias) {
            std::swap(extent.rows, extent.columns);
            dense.row_stride = carried.row_stride = 1;
        }
        return {task.ends ? dense : carried, task.starts ? View{} : carried, extent.rows, extent.columns,
                padded(extent.rows)};
    }

    /// Folds the GradientRows level by level.
    void add_vector_gradients(Wave wave) {
        std::erase_if(wave, [&](const Swept& task) {
            return std::ranges::none_of(kVectors,
                                        [&](WeightKind kind) { return wanted(task, kind) != nullptr; });
        });
        int64_t count = m_stack.memory.row_sum_count;
        if (count == 0) {
            for (const Swept& task : wave)
                write_vector_gradients(task, task.gradient_rows, task.steps * m_problem.batch);
            return;
        }
        for (const Swept& task : wave)
            queue(fold(row_sums(task, 0), task.gradient_rows, count, task.steps * m_problem.batch,
                       !task.starts));
        std::erase_if(wave, [](const Swept& task) { return !task.ends; });
        if (wave.empty()) return;
        flush();
        int level = 0;
        for (; count > m_order.last_fold_rows; ++level) {
            const int64_t fewer = ceil_div(count, StackMemory::kFoldRatio);
            for (const Swept& task : wave)
                queue(fold(row_sums(task, level + 1), row_sums(task, level), fewer, count, false));
            flush();
            count = fewer;
        }
        for (const Swept& task : wave) write_vector_gradients(task, row_sums(task, level), count);
    }

    /// Leaves out the columns at the start that are only multiplied.
    RowFold fold(const View& destination, const View& source, int64_t fewer, int64_t rows,
                 bool accumulate) const {
        const int64_t first = m_problem.peephole ? 0 : m_row.column[kInputBias];
        return {destination.from(0, 0, first),
                source.from(0, 0, first),
                fewer,
                rows,
                m_row.width - first,
                accumulate};
    }

    View row_sums(const Task& task, int level) const {
        const Region region = level % 2 == 0 ? lane_of(task).row_sums : lane_of(task).folded_row_sums;
        return View::dense(region.in(m_workspace), m_real, 0, m_row.width);
    }

    /// From the `count` rows that are left of all the sweep's GradientRows.
    void write_vector_gradients(const Swept& task, const View& sums, int64_t count) {
        for (const WeightKind kind : kVectors) {
            if (wanted(task, kind) == nullptr) continue;
            const WeightShape shape(m_problem, task.layer, kind);
            const Extent extent = shape.extent();
            const View dense = shape.dense_view(wanted(task, kind), m_problem.dtype);
            View source = (extent.rows > 1 ? task.gradient_rows : sums).from(0, 0, m_row.column[kind]);
            source.step_stride = padded(m_problem.hidden_size);
            queue(RowFold{dense, source, extent.rows, extent.rows > 1 ? extent.rows : count, extent.columns,
                          false, extent.steps});
        }
    }

    const BulkOrder& m_order;
    SavedRow m_saved;
    GradientRow m_row;
    DType m_real;
};

}  // namespace

void run_backward(const Stack& stack, const Tensors& tensors, std::byte* workspace) {
    BackwardRun(stack, tensors, workspace).run();
}

}  // namespace rondo::recurrent
