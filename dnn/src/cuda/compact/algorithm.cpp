#include "common/stack/sweep_algorithm.h"
#include "cuda/algorithms.h"
#include "cuda/compact/cost.h"

namespace rondo::cuda {
namespace compact {
namespace {

using recurrent::Problem;
using recurrent::Schedule;
using recurrent::Sweep;

class CompactSweeper final : public recurrent::Sweeper {
public:
    CompactSweeper(const Context& context, const Problem& problem, const BlockPlan& plan)
        : m_context(context), m_problem(problem), m_plan(plan) {}

    Needs needs() const override {
        return {.aligned_recurrent_weight = true,
                .run_cost = m_plan.run_cost,
                .step_cost = m_plan.step_cost,
                .projects_inputs = !m_problem.backward,
                .ragged_input_alignment = static_cast<int>(sizeof(unsigned) / m_problem.dtype.size()),
                .aligned_input_weight = !m_problem.backward || m_plan.schedule.chains_layers};
    }

    void run(std::span<const Sweep> sweeps, std::byte* /*scratch*/,
             Workspace /*matmul_workspace*/) const override {
        const auto count = static_cast<int>(sweeps.size());
        Job job{CellPlan::of(m_problem, sweeps), count, m_plan.schedule.chains_layers && count > 1, {}};
        std::ranges::copy(sweeps, job.sweeps);
        Launch launch(m_context, dim3(count * ceil_div(job.batch, m_plan.shape.rows())), dim3(m_plan.threads),
                      m_plan.shared_bytes);
        if (job.chained) launch.in_clusters_of(count);
        if (!follows_bulk_work(sweeps.front()) || !would_crowd(sweeps.front().steps, job.batch))
            launch.overlapped();
        launch.run(m_plan.kernel, &job);
    }

private:
    /// Forward has such work only where x must be padded.
    bool follows_bulk_work(const Sweep& sweep) const {
        return m_problem.backward || needs().pads_input(sweep.input_width);
    }

    const Context& m_context;
    Problem m_problem;
    BlockPlan m_plan;
};

class Compact final : public recurrent::SweepAlgorithm {
public:
    Compact(const Context& context, Primitives& primitives)
        : SweepAlgorithm(primitives), m_context(context) {}

    const char* name() const override { return "compact"; }

private:
    Offer offer(const Problem& problem) const override {
        if (m_context.kernel_architecture < 90) return {nullptr, {}, "it needs a GPU with clusters"};
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        if (problem.masks_zoneout || problem.zoneout != 0) return {nullptr, {}, "it takes no zoneout"};
        const bool can_chain = problem.directions == 1 && problem.dropout == 0;
        std::optional<BlockPlan> best;
        for (int layers = 1; layers <= (can_chain ? std::min(problem.layers, kMostWavefrontLanes) : 1);
             ++layers) {
            for (const int thread_rows : {1, 2}) {
                const std::optional<BlockPlan> plan = plan_for(problem, layers, thread_rows);
                if (plan && (!best || plan->cost(problem) < best->cost(problem))) best = plan;
            }
        }
        if (!best) return {nullptr, {}, "it runs layers whose two matrices fit in one block"};
        return {std::make_unique<CompactSweeper>(m_context, problem, *best), best->schedule};
    }

    std::optional<BlockPlan> plan_for(const Problem& problem, int layers, int thread_rows) const {
        const Format format = format_of(problem);
        const auto* const shape = std::ranges::find_if(kShapes, [&](Shape candidate) {
            return candidate.thread_rows == thread_rows && candidate.depth(format) >= problem.hidden_size &&
                   candidate.exists(format, problem.shape().gates);
        });
        if (shape == kShapes.end() || problem.input_size > m_context.shared_bytes_per_block) return {};

        BlockPlan plan{.shape = *shape,
                       .schedule = Schedule::within_budget(problem, problem.dtype, layers, problem.backward)};
        plan.schedule.chains_layers = layers > 1;
        plan.threads = static_cast<int>(ceil_div(problem.hidden_size, kWarpUnits)) * kWarpSize;
        const Layout layout(format, problem.shape(), *shape, problem.backward, plan.threads);
        const int64_t widest = std::max(problem.input_size, problem.layer_input_size(problem.layers - 1));
        plan.input_panels = std::max(
            problem.backward ? 0 : static_cast<int>(ceil_div(widest * element_bytes(format), kPanelRowBytes)),
            layers > 1 ? layout.operand_panels : 0);
        plan.shared_bytes = layout.bytes(plan.input_panels, plan.threads);
        if (plan.shared_bytes > m_context.shared_bytes_per_block) return {};

        // There are too many kernels to load with the handle, so each gets its permission when it is planned.
        plan.kernel = with_format(format, [&]<Format chosen>() {
            return kernel_address<chosen>(problem.cell, problem.backward, *shape);
        });
        check(cudaFuncSetAttribute(plan.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   m_context.shared_bytes_per_block),
              "loading a kernel");
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&plan.blocks_at_once, plan.kernel, plan.threads,
                                                            plan.shared_bytes),
              "counting the blocks that fit");
        if (layers == 1) return priced(plan, problem, m_context.multiprocessors);
        // Clusters leave some multiprocessors over.
        const int clusters =
            Launch(m_context, dim3(layers), dim3(plan.threads), m_context.shared_bytes_per_block)
                .in_clusters_of(layers)
                .most_active_clusters(plan.kernel);
        if (clusters == 0) return {};
        return priced(plan, problem, clusters * layers);
    }

    const Context& m_context;
};

}  // namespace
}  // namespace compact

std::unique_ptr<recurrent::RecurrentAlgorithm> make_compact(const Context& context, Primitives& primitives) {
    return std::make_unique<compact::Compact>(context, primitives);
}

}  // namespace rondo::cuda
