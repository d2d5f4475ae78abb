// In microseconds. The constants are fitted to kernels timed on an H200.
#include "cuda/compact/cost.h"

#include <algorithm>

#include "cuda/soft_maximum.h"

namespace rondo::cuda::compact {
namespace {

using recurrent::Problem;

struct Constants {
    /// A step's barrier and first loads, and what a chain and a thread's second row add.
    double hop, link, second_row;
    /// For each gate of a row and for each panel of a tile, with what Float32 adds to that.
    double gate, exact_gate, state_panel, exact_state_panel, input_panel, exact_input_panel;
    /// A warp's read of a panel from shared memory.
    double shared_read;
    /// Each piece of x that a thread asks for.
    double copy;
    /// What each warp's loads of weights add to those of the others on its multiprocessor.
    double crowding;
    /// The share of a warp's work that keeps other warps from its scheduler.
    double busy;
    /// What the scaling of Float32 values adds to a launch.
    double scaling;
    double launch, load, weight_panel, megabyte;
};

/// By pass.
constexpr Constants kConstants[2] = {
    {0.15, 0.028, 0.13, 0.0052, 0.036, 0.014, 0.025, 0.0095, 0.016, 0.0031, 0.028, 1.3, 0.9, 0.34, 0, 3.3,
     0.043, 0.65},
    {0.055, 0.042, 0.08, 0.021, 0.02, 0.015, 0.025, 0.016, 0.022, 0, 0, 9.5, 0.9, 0.34, 1, 1.8, 0.024, 0.33}};

class Model {
public:
    Model(const BlockPlan& plan, const Problem& problem, int multiprocessors)
        : m_plan(plan),
          m_problem(problem),
          m_costs(kConstants[problem.backward ? 1 : 0]),
          m_gates(problem.shape().gates),
          m_tiles(problem.backward ? 1 : m_gates),
          m_warps(plan.threads / kWarpSize),
          m_blocks(ceil_div(ceil_div(problem.batch, plan.shape.rows()) * plan.schedule.lanes(problem),
                            multiprocessors)),
          m_rounds(static_cast<double>(ceil_div(m_blocks, plan.blocks_at_once))) {}

    /// The slowest of a warp's way round, a scheduler's work, and the traffic.
    double step() const {
        const auto sharing = static_cast<double>(ceil_div(m_blocks * m_warps, 4));
        const double hop = m_costs.hop + (m_plan.schedule.chains_layers ? m_costs.link : 0);
        return soft_maximum<4>(
            {m_rounds * (hop + work()), m_costs.busy * sharing * work(), shared_time(), memory_time()});
    }

    double start() const {
        const auto others =
            static_cast<double>(std::min<int64_t>(m_blocks, m_plan.blocks_at_once) * m_warps - 1);
        const double weights = m_costs.weight_panel *
                               (m_plan.input_panels * m_tiles + m_gates * m_plan.shape.panels) *
                               (1 + m_costs.crowding * others / kMostWarps);
        const double lag = m_plan.shape.group_steps() * step();
        return m_costs.launch + (m_problem.dtype.size() == 4 ? m_costs.scaling : 0) +
               m_rounds * (m_costs.load + weights) + (m_plan.schedule.layers_at_once - 1) * lag;
    }

private:
    /// The panels of input that fall to one step.
    double input_share() const { return m_plan.input_panels * m_plan.shape.thread_rows / 2.0; }

    /// Of x, for each thread and step.
    double pieces() const {
        const size_t row = m_problem.dtype.size(m_problem.input_size);
        // Rows that do not start on four bytes come padded.
        const bool in_words = row % kMessageBytes != 0 && row % sizeof(unsigned) == 0;
        const size_t at_once = (in_words ? sizeof(unsigned) : kMessageBytes) * m_plan.threads / kGroupColumns;
        return static_cast<double>(ceil_div(row, at_once)) / m_plan.shape.group_steps();
    }

    double work() const {
        const double exact = format_of(m_problem) == Format::FLOAT32 ? 1 : 0;
        return m_costs.second_row * (m_plan.shape.thread_rows - 1) + m_costs.copy * pieces() +
               (m_costs.state_panel + exact * m_costs.exact_state_panel) * m_gates * m_plan.shape.panels +
               (m_costs.input_panel + exact * m_costs.exact_input_panel) * m_tiles * input_share() +
               (m_costs.gate + exact * m_costs.exact_gate) * (m_gates + 1) * m_plan.shape.thread_rows;
    }

    double shared_time() const {
        const int operand_panels = m_plan.shape.panels * (m_problem.backward ? m_gates : 1);
        return m_costs.shared_read * static_cast<double>(m_blocks * m_warps) *
               (operand_panels + (m_tiles + 1) * input_share());
    }

    double memory_time() const {
        const int64_t row = m_problem.backward
                                ? (2 * m_gates + 3) * m_problem.hidden_size * m_plan.schedule.layers_at_once
                                : m_problem.hidden_size + m_problem.input_size;
        return m_costs.megabyte *
               static_cast<double>(m_problem.dtype.size(m_problem.batch * m_problem.directions * row)) / 1e6;
    }

    const BlockPlan& m_plan;
    const Problem& m_problem;
    Constants m_costs;
    int m_gates, m_tiles, m_warps;
    /// On one multiprocessor.
    int64_t m_blocks;
    double m_rounds;
};

}  // namespace

BlockPlan priced(BlockPlan plan, const Problem& problem, int multiprocessors) {
    const Model model(plan, problem, multiprocessors);
    plan.run_cost = model.start();
    plan.step_cost = model.step();
    return plan;
}

}  // namespace rondo::cuda::compact
