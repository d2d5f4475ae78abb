#include "cuda/algorithms.h"
#include "cuda/narrow/sweeper.h"
#include "cuda/soft_maximum.h"

namespace rondo::cuda {
namespace narrow {
namespace {

using recurrent::Problem;

class Solo final : public recurrent::SweepAlgorithm {
public:
    Solo(const Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {}

    const char* name() const override { return "solo"; }

private:
    Offer offer(const Problem& problem) const override {
        constexpr int64_t kMostGridDepth = 65535;
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        if (problem.has_lengths || problem.has_resets || problem.masks_zoneout || problem.zoneout != 0)
            return {nullptr, {}, "it takes no lengths, resets or zoneout"};
        const auto* const shape = std::ranges::find_if(kBlockShapes, [&](BlockShape candidate) {
            return candidate.depth >= problem.hidden_size && candidate.exists(problem.shape().gates);
        });
        if (shape == kBlockShapes.end())
            return {nullptr, {}, "it runs layers that fit in one block's registers"};
        if (problem.batch > kMostGridDepth) return {nullptr, {}, "it takes at most 65535 rows"};
        const auto best = cheapest_wavefront<TeamPlan>(problem, [&](const recurrent::Schedule& schedule) {
            return std::optional(priced(problem, *shape, schedule.lanes(problem)));
        });
        if (!best) return {nullptr, {}, "it has no schedule for this stack"};
        return {std::make_unique<TeamSweeper>(m_context, problem, best->plan), best->schedule};
    }

    /// The slower of a warp's way round and the instructions of all the warps that share a scheduler.
    TeamPlan priced(const Problem& problem, BlockShape shape, int lanes) const {
        constexpr double kHop = 0.031, kWarp = 0.0066, kCell = 0.018, kGate = 0.013;
        constexpr double kTerm = 0.00068, kGradientTerm = 0.001, kExactShare = 0.16, kCrowding = 1.2;
        // A weight's load, for each round of blocks and for each warp on the multiprocessor.
        constexpr double kLaunch = 1.4, kWeight = 0.0055, kWarpWeight = 0.0026;
        constexpr int kSchedulers = 4, kWarpsAtOnce = 8;
        const int gates = problem.shape().gates, weights = shape.thread_weights(gates);
        const auto warps = static_cast<int>(ceil_div(padded(problem.hidden_size), shape.warp_units()));
        const int64_t sharing = ceil_div(problem.batch * lanes, m_context.multiprocessors) * warps;
        const double exactness = kExactShare * exactness_cost(problem);
        const double work =
            kCell + kGate * gates + weights * (problem.backward ? kGradientTerm : kTerm) + exactness;
        const double latency = kHop + kWarp * warps + work + exactness;
        const auto rounds = static_cast<double>(ceil_div(sharing, kWarpsAtOnce));
        const double busy = kCrowding * static_cast<double>(ceil_div(sharing, kSchedulers)) * work;
        return {{1, 1, warps},
                kernel_of(format_of(problem), problem.cell, problem.backward, shape),
                0,
                shape.shared_bytes(gates),
                kLaunch + weights * (rounds * kWeight + kWarpWeight * static_cast<double>(sharing)),
                soft_maximum<3>({rounds * latency, busy})};
    }

    const Context& m_context;
};

}  // namespace
}  // namespace narrow

std::unique_ptr<recurrent::RecurrentAlgorithm> make_solo(const Context& context, Primitives& primitives) {
    return std::make_unique<narrow::Solo>(context, primitives);
}

}  // namespace rondo::cuda
