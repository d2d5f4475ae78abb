#include <algorithm>
#include <bit>
#include <cmath>

#include "common/stack/sweep_algorithm.h"
#include "cuda/algorithms.h"
#include "cuda/memo.h"
#include "cuda/resident/team_cost.h"
#include "cuda/resident/team_search.h"

namespace rondo::cuda {
namespace resident {
namespace {

using recurrent::Problem;
using recurrent::Schedule;
using recurrent::Sweep;

const void* kernel_of(Format format, Route route) {
    return with_format(format, [&]<Format chosen>() { return kernel_address<chosen>(route); });
}

/// Also gives every kernel its permissions, so that no exec has to.
Chip survey(const Context& context) {
    Chip chip{context.kernel_architecture, context.multiprocessors, context.shared_bytes_per_block, {}};
    const bool has_clusters = chip.architecture >= 90;
    for (const Format format : {Format::FLOAT16, Format::BFLOAT16, Format::TF32, Format::FLOAT32}) {
        for (const Route route : kRoutes) {
            if (!route.exists_in(format)) continue;
            const void* const kernel = kernel_of(format, route);
            check(
                cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, chip.shared_bytes),
                "loading the kernels");
            if (has_clusters && route.clustered())
                check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                      "loading the kernels");
        }
    }
    for (int blocks = 2; has_clusters && blocks <= kMostClusterBlocks; ++blocks) {
        chip.clusters[blocks] =
            Launch(context, dim3(blocks), dim3(kThreads), chip.shared_bytes)
                .in_clusters_of(blocks)
                .most_active_clusters(kernel_of(Format::FLOAT16, {Flow::FORWARD, Exchange::CLUSTER}));
    }
    return chip;
}

class ResidentSweeper final : public recurrent::Sweeper {
public:
    ResidentSweeper(const Context& context, const Problem& problem, const TeamPlan& plan, int lanes)
        : m_context(context),
          m_plan(plan),
          m_problem(problem),
          m_kernel(kernel_of(format_of(problem), plan.team.route)) {
        if (!uses_mailbox()) return;
        m_mailbox_bytes = size_t{1} * plan.team.mailbox_bytes() * plan.teams_at_once * lanes;
        const TeamCost traffic = traffic_cost(problem, plan.team, plan.teams_at_once * lanes);
        m_plan.run_cost += plan.rounds * traffic.start;
        m_plan.step_cost += plan.rounds * traffic.step;
    }

    Needs needs() const override { return {m_mailbox_bytes, true, m_plan.run_cost, m_plan.step_cost}; }

    void run(std::span<const Sweep> sweeps, std::byte* scratch,
             Workspace /*matmul_workspace*/) const override {
        constexpr int kMostGridDepth = 65535;
        Job job{CellPlan::of(m_problem, sweeps),
                m_plan.team,
                0,
                sweeps.front().has_zoneout() || sweeps.front().controls,
                scratch,
                {}};
        std::ranges::copy(sweeps, job.sweeps);
        // Teams that poll must all be resident. The others queue for the chip by themselves.
        const int teams_per_launch = uses_mailbox() ? m_plan.teams_at_once : kMostGridDepth;
        for (int first = 0; first < m_plan.teams; first += teams_per_launch) {
            job.first_row = first * job.team.rows();
            launch(job,
                   dim3(job.team.blocks, sweeps.size(), std::min(teams_per_launch, m_plan.teams - first)));
        }
    }

private:
    bool uses_mailbox() const { return m_plan.team.route.polls(); }

    void launch(const Job& job, dim3 grid) const {
        Launch launch(m_context, grid, dim3(kThreads), job.team.shared_bytes);
        if (uses_mailbox()) {
            check(cudaMemsetAsync(job.mailbox, 0, m_mailbox_bytes, m_context.stream),
                  "clearing the mailboxes");
            launch.cooperative();
        } else {
            launch.overlapped();
        }
        if (job.team.route.clustered()) launch.in_clusters_of(job.team.blocks);
        launch.run(m_kernel, &job);
    }

    const Context& m_context;
    TeamPlan m_plan;
    Problem m_problem;
    const void* m_kernel;
    size_t m_mailbox_bytes = 0;
};

class Resident final : public recurrent::SweepAlgorithm {
public:
    Resident(const Context& context, Primitives& primitives)
        : SweepAlgorithm(primitives), m_context(context), m_chip(survey(context)) {}

    const char* name() const override { return "resident"; }

private:
    Offer offer(const Problem& problem) const override {
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        const auto best = cheapest_wavefront<TeamPlan>(
            problem, [&](const Schedule& schedule) { return team_for(problem, schedule); });
        if (!best) return {nullptr, {}, "weight_hh does not fit on this GPU's chip"};
        return {
            std::make_unique<ResidentSweeper>(m_context, problem, best->plan, best->schedule.lanes(problem)),
            best->schedule};
    }

    /// The search is remembered, since T changes from call to call and matters little to it.
    std::optional<TeamPlan> team_for(const Problem& problem, const Schedule& schedule) const {
        constexpr int64_t kLongChunk = 256;
        const Demand demand{
            problem.cell,
            format_of(problem),
            problem.backward,
            has_bounded_h(problem),
            static_cast<int>(problem.hidden_size),
            static_cast<int>(problem.batch),
            schedule.lanes(problem),
            static_cast<int>(std::bit_floor<uint64_t>(std::min(schedule.chunk_steps, kLongChunk)))};
        return m_searches.find(demand, [&] { return cheapest_team(m_chip, demand); });
    }

    const Context& m_context;
    Chip m_chip;
    mutable Memo<Demand, std::optional<TeamPlan>> m_searches;
};

}  // namespace
}  // namespace resident

std::unique_ptr<recurrent::RecurrentAlgorithm> make_resident(const Context& context, Primitives& primitives) {
    return std::make_unique<resident::Resident>(context, primitives);
}

}  // namespace rondo::cuda
