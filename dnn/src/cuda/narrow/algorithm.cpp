#include "cuda/algorithms.h"
#include "cuda/narrow/sweeper.h"

namespace rondo::cuda {
namespace narrow {
namespace {

using recurrent::Problem;
using recurrent::Schedule;

/// Over half of a multiprocessor's, so that no two blocks share one.
constexpr int kSharedBytes = 120 << 10;

/// st.async is undefined in a cluster of one block.
constexpr int kLeastBlocks = 2;

/// There are too many kernels to load with the handle, so each gets its permissions when it is planned.
const void* permitted(const void* kernel) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
          "loading a kernel");
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
          "loading a kernel");
    return kernel;
}

/// Fitted on an H200.
TeamPlan priced(const Problem& problem, WarpShape shape, int blocks, int warps) {
    constexpr double kHop = 0.3, kTerm = 0.0009, kGradientMessage = 0.00047;
    constexpr double kLaunch = 2.1, kWeight = 0.0064, kTransposedWeight = 0.015;
    // A plain RNN has too little arithmetic to hide a second row's messages.
    constexpr double kSecondRow = 0.17;
    const bool shows_messages = !problem.backward && problem.shape().gates == 1 && shape.rows > 1;
    const int per_scheduler = ceil_div(warps, 4);
    const int weights = kWarpUnits * problem.shape().gates * shape.panels;
    return {{blocks, shape.rows, warps},
            kernel_of(format_of(problem), problem.cell, problem.backward, shape),
            blocks,
            kSharedBytes,
            kLaunch + weights * (problem.backward ? kTransposedWeight : kWeight),
            kHop + (shows_messages ? kSecondRow : 0) + per_scheduler * shape.rows * weights * kTerm +
                (problem.backward ? static_cast<double>(shape.rows * problem.hidden_size) * kGradientMessage
                                  : 0) +
                exactness_cost(problem)};
}

class Narrow final : public recurrent::SweepAlgorithm {
public:
    Narrow(const Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {
        if (context.kernel_architecture < 90) return;
        const void* const kernel =
            permitted(kernel_of(Format::FLOAT16, recurrent::CellKind::LSTM, false, kWarpShapes[0]));
        for (int blocks = kLeastBlocks; blocks <= kMostBlocks; ++blocks) {
            m_clusters[blocks] = Launch(context, dim3(blocks), dim3(kMostWarps * kWarpSize), kSharedBytes)
                                     .in_clusters_of(blocks)
                                     .most_active_clusters(kernel);
        }
    }

    const char* name() const override { return "narrow"; }

private:
    Offer offer(const Problem& problem) const override {
        if (m_context.kernel_architecture < 90) return {nullptr, {}, "it needs a GPU with clusters"};
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        const auto best = cheapest_wavefront<TeamPlan>(problem, [&](const Schedule& schedule) {
            return cheapest_team(problem, schedule.lanes(problem));
        });
        if (!best) return {nullptr, {}, "it runs a few rows of a layer that fits in one cluster's registers"};
        permitted(best->plan.kernel);
        return {std::make_unique<TeamSweeper>(m_context, problem, best->plan), best->schedule};
    }

    /// Among the teams that can all run at once.
    std::optional<TeamPlan> cheapest_team(const Problem& problem, int lanes) const {
        const int64_t plane = padded(problem.hidden_size);
        std::optional<TeamPlan> best;
        for (int warps = 1; warps <= kMostWarps; ++warps) {
            const int64_t blocks = ceil_div(plane, warps * kWarpUnits);
            if (blocks > kMostBlocks || m_clusters[blocks] < lanes) continue;
            const int64_t rows = ceil_div(problem.batch, m_clusters[blocks] / lanes);
            const auto* const shape = std::ranges::find_if(kWarpShapes, [&](WarpShape candidate) {
                return candidate.panels * kPanelUnits >= plane && candidate.rows >= rows &&
                       candidate.exists(problem.shape().gates);
            });
            if (shape == kWarpShapes.end()) continue;
            const TeamPlan plan = priced(problem, *shape, static_cast<int>(blocks), warps);
            if (!best || plan.step_cost < best->step_cost) best = plan;
        }
        return best;
    }

    const Context& m_context;
    /// By cluster size, how many run at once.
    std::array<int, kMostBlocks + 1> m_clusters{};
};

}  // namespace
}  // namespace narrow

std::unique_ptr<recurrent::RecurrentAlgorithm> make_narrow(const Context& context, Primitives& primitives) {
    return std::make_unique<narrow::Narrow>(context, primitives);
}

}  // namespace rondo::cuda
