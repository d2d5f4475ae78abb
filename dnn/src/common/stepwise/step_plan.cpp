#include "common/stepwise/step_plan.h"

#include <algorithm>
#include <vector>

namespace rondo::recurrent::stepwise {
namespace {

using enum Pointwise;

std::vector<Stage> forward_stages(const StepPlan& plan) {
    const Planes h{StepPlan::kStateOperand, 1, plan.state_width};
    const Planes inner{StepPlan::kInnerOperand, 1, plan.plane};
    const int last = plan.gates - 1;
    if (plan.cell == CellKind::RESET_BEFORE_GRU) {
        return {{RESET, kRecurrentWeight, 0, h, {0, last, plan.plane}},
                {CELL, kRecurrentWeight, last, inner, {last, 1, plan.plane}}};
    }
    const Stage cell{CELL, kRecurrentWeight, 0, h, {0, plan.gates, plan.plane}};
    if (!plan.projects) return {cell};
    return {cell, {PROJECTION, kProjection, 0, inner, {0, 1, plan.state_width}}};
}

std::vector<Stage> backward_stages(const StepPlan& plan) {
    const Planes h{0, 1, plan.state_width};
    const Planes inner{0, 1, plan.plane};
    const int last = plan.gates - 1;
    if (plan.cell == CellKind::RESET_BEFORE_GRU) {
        return {{CELL, kRecurrentWeight, last, {last, 1, plan.plane}, inner},
                {RESET, kRecurrentWeight, 0, {0, last, plan.plane}, h, true}};
    }
    const Stage cell{CELL, kRecurrentWeight, 0, {0, plan.gates, plan.plane}, h, true};
    if (!plan.projects) return {cell};
    return {{PROJECTION, kProjection, 0, {plan.gates, 1, plan.state_width}, inner}, cell};
}

}  // namespace

StepPlan::StepPlan(const Problem& problem)
    : cell(problem.cell),
      backward(problem.backward),
      has_usual_kernel(problem.has_usual_functions() && cell != CellKind::RNN &&
                       cell != CellKind::RESET_BEFORE_GRU),
      projects(problem.proj_size != 0),
      has_cell_state(problem.shape().has_cell_state),
      gates(problem.shape().gates),
      hidden_size(static_cast<int>(problem.hidden_size)),
      state_size(static_cast<int>(problem.state_size())),
      plane(static_cast<int>(padded(hidden_size))),
      state_width(static_cast<int>(padded(state_size))) {
    const SavedRow saved(problem);
    saved_inner = static_cast<int>(saved.inner);
    saved_previous_c = static_cast<int>(saved.previous_c);
    saved_previous_h = static_cast<int>(saved.previous_h);
    saved_statistics = static_cast<int>(saved.statistics);
    std::ranges::copy(GradientRow(problem).column, gradient_column);

    if (cell == CellKind::LAYER_NORM_LSTM) product_planes = gates + (backward ? 0 : kParkedPlanes);
    for (const Stage& stage : backward ? backward_stages(*this) : forward_stages(*this)) {
        stages[stage_count++] = stage;
        operand_planes = std::max(operand_planes, stage.operand.first + stage.operand.count);
        if (!stage.adds_to_h)
            product_planes = std::max(product_planes, stage.result.first + stage.result.count);
    }
}

bool rows_aligned_to(const Sweep& sweep, int units) {
    const auto aligned = [&](const View& view) { return !view || view.rows_aligned_to(units); };
    return std::ranges::all_of(std::array{sweep.inputs, sweep.outputs, sweep.saved, sweep.zoneout_mask},
                               aligned) &&
           std::all_of(sweep.weights + kInputBias, sweep.weights + kWeightKinds, aligned);
}

}  // namespace rondo::recurrent::stepwise
