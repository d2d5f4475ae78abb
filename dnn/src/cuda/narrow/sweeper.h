#pragma once

#include "common/stack/sweep_algorithm.h"
#include "cuda/narrow/team.h"

namespace rondo::cuda::narrow {

struct TeamPlan {
    Team team;
    const void* kernel;
    /// 0 for a kernel without clusters.
    int cluster_blocks;
    int shared_bytes;
    /// Microseconds.
    double run_cost, step_cost;
};

/// What Float32's exact activations add to a step, in microseconds.
inline double exactness_cost(const recurrent::Problem& problem) {
    return format_of(problem) == Format::FLOAT32 ? 0.05 : 0;
}

const void* kernel_of(Format format, recurrent::CellKind cell, bool backward, auto shape) {
    return with_format(format,
                       [&]<Format chosen>() { return kernel_address<chosen>(cell, backward, shape); });
}

class TeamSweeper final : public recurrent::Sweeper {
public:
    TeamSweeper(const Context& context, const recurrent::Problem& problem, const TeamPlan& plan)
        : m_context(context), m_problem(problem), m_plan(plan) {}

    Needs needs() const override {
        return {.aligned_recurrent_weight = true, .run_cost = m_plan.run_cost, .step_cost = m_plan.step_cost};
    }

    void run(std::span<const recurrent::Sweep> sweeps, std::byte* /*scratch*/,
             Workspace /*matmul_workspace*/) const override {
        Job job{CellPlan::of(m_problem, sweeps), m_plan.team, {}};
        std::ranges::copy(sweeps, job.sweeps);
        Launch launch(m_context, dim3(job.team.blocks, sweeps.size(), ceil_div(job.batch, job.team.rows)),
                      dim3(job.team.warps * kWarpSize), m_plan.shared_bytes);
        if (m_plan.cluster_blocks != 0) launch.in_clusters_of(m_plan.cluster_blocks);
        if (m_plan.cluster_blocks != 0 || !would_crowd(sweeps.front().steps, m_problem.batch))
            launch.overlapped();
        launch.run(m_plan.kernel, &job);
    }

private:
    const Context& m_context;
    recurrent::Problem m_problem;
    TeamPlan m_plan;
};

}  // namespace rondo::cuda::narrow
