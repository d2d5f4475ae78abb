#include <algorithm>

#include "common/recurrent/weights.h"
#include "common/stack/backward_run.h"

namespace rondo::recurrent {
namespace {

constexpr WeightKind kVectors[] = {kInputBias,      kRecurrentBias, kPeepholeWeight, kGammaInput,
                                   kGammaRecurrent, kGammaCell,     kBetaCell};

}  // namespace

std::byte* BackwardRun::wanted(const Task& task, int kind) const {
    return m_tensors.weight_gradients[task.sweep][kind];
}

void BackwardRun::add_input_weight_gradients(Wave& wave, bool stages_input) {
    if (stages_input) stage_inputs(wave);
    for (const Swept& task : wave) add_matrix_gradient(task, kInputWeight, task.input, {});
    if (stages_input) flush();
}

void BackwardRun::add_recurrent_gradients(const Swept& task) {
    const View saved = m_stack.reserve.saved(m_tensors.reserve, task.sweep).from(task.first_step);
    const View previous_h = saved.from(0, 0, m_saved.previous_h);
    const View inner = saved.from(0, 0, m_saved.inner);

    add_matrix_gradient(task, kRecurrentWeight, previous_h,
                        m_problem.cell == CellKind::RESET_BEFORE_GRU ? inner : View{});
    add_matrix_gradient(task, kProjection, inner, {});
}

void BackwardRun::add_matrix_gradient(const Swept& task, WeightKind kind, const View& operand,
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

void BackwardRun::add_gates(const Task& task, WeightKind kind, int64_t first_gate, Matmul product) {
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

void BackwardRun::group_gates(const Task& task, WeightKind kind, int64_t first_gate, const Matmul& product) {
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

Outlet BackwardRun::outlet(const Task& task, WeightKind kind, int64_t first_gate) const {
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

void BackwardRun::add_vector_gradients(Wave wave) {
    std::erase_if(wave, [&](const Swept& task) {
        return std::ranges::none_of(kVectors, [&](WeightKind kind) { return wanted(task, kind) != nullptr; });
    });
    int64_t count = m_stack.memory.row_sum_count;
    if (count == 0) {
        for (const Swept& task : wave)
            write_vector_gradients(task, task.gradient_rows, task.steps * m_problem.batch);
        return;
    }
    for (const Swept& task : wave)
        queue(fold(row_sums(task, 0), task.gradient_rows, count, task.steps * m_problem.batch, !task.starts));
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

RowFold BackwardRun::fold(const View& destination, const View& source, int64_t fewer, int64_t rows,
                          bool accumulate) const {
    const int64_t first = m_problem.peephole ? 0 : m_row.column[kInputBias];
    return {destination.from(0, 0, first),
            source.from(0, 0, first),
            fewer,
            rows,
            m_row.width - first,
            accumulate};
}

View BackwardRun::row_sums(const Task& task, int level) const {
    const Region region = level % 2 == 0 ? lane_of(task).row_sums : lane_of(task).folded_row_sums;
    return View::dense(region.in(m_workspace), m_real, 0, m_row.width);
}

void BackwardRun::write_vector_gradients(const Swept& task, const View& sums, int64_t count) {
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

}  // namespace rondo::recurrent
