#pragma once

#include "common/stack/stack_run.h"

namespace rondo::recurrent {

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

    // The sweeps, and the order of the rest.
    Wave sweep(std::span<const Task> tasks);
    void finish_in_group(Wave wave);
    /// A weight that needs no padding is read where it lies, however that is aligned.
    static bool fits_group(const View& weight, const View& result);
    void finish_in_branches(Wave wave);
    /// The task's chunk of the gradient of its own direction's output.
    View output_gradient(const Task& task);
    bool awaits_input(const Swept& task) const;
    void stage_inputs(Wave& wave);

    // The gradients of x and of a single step's h, in data_gradients.cpp.
    InputGradient input_gradient(const Swept& task) const;
    Transfer completion(const Task& task, const InputGradient& gradient, const View& source,
                        const View& addend) const;
    /// Two directions that have the same chunk give one sum.
    void group_input_gradients(std::span<const Swept> wave);
    void add_input_gradient(const Swept& task);
    /// The product that the sweep of a single step left out.
    Matmul state_product(const Swept& task, const View& result = {}, bool accumulate = false) const;
    void group_state_gradient(const Swept& task);
    void add_state_gradient(const Swept& task);

    // Those of the weights, in weight_gradients.cpp.
    std::byte* wanted(const Task& task, int kind) const;
    void add_input_weight_gradients(Wave& wave, bool stages_input);
    void add_recurrent_gradients(const Swept& task);
    /// gradient rowsᵀ · operand, where the last gate may have an operand of its own.
    void add_matrix_gradient(const Swept& task, WeightKind kind, const View& operand,
                             const View& last_gate_operand);
    void add_gates(const Task& task, WeightKind kind, int64_t first_gate, Matmul product);
    /// A matrix's bias is the sum of the same gradient rows.
    void group_gates(const Task& task, WeightKind kind, int64_t first_gate, const Matmul& product);
    /// Where this chunk's part of a weight's gradient goes. A bias is one column.
    Outlet outlet(const Task& task, WeightKind kind, int64_t first_gate) const;
    /// Folds the GradientRows level by level.
    void add_vector_gradients(Wave wave);
    /// Leaves out the columns at the start that are only multiplied.
    RowFold fold(const View& destination, const View& source, int64_t fewer, int64_t rows,
                 bool accumulate) const;
    View row_sums(const Task& task, int level) const;
    /// From the `count` rows that are left of all the sweep's GradientRows.
    void write_vector_gradients(const Swept& task, const View& sums, int64_t count);

    const BulkOrder& m_order;
    SavedRow m_saved;
    GradientRow m_row;
    DType m_real;
};

}  // namespace rondo::recurrent
