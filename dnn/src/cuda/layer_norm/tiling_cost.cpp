// The constants are fitted on an H200, to the times of many tilings of each of some fifty problems.
#include "cuda/layer_norm/tiling_cost.h"

#include <algorithm>
#include <cmath>

namespace rondo::cuda::row_norm {
namespace {

struct PassCosts {
    /// The cycles that one warp's turn takes of its scheduler.
    double fixed, per_element, for_edges;
    /// A multiprocessor with no more than this under way gets half its bandwidth.
    double starved_kilobytes;
};
constexpr PassCosts kForward{89, 4.7, 110, 15}, kBackward{270, 5.7, 130, 12};

double real(auto value) { return static_cast<double>(value); }
double microseconds(double cycles) { return cycles / kCyclesPerMicrosecond; }

class Estimate {
public:
    Estimate(const Request& request, const Tiling& tiling, const Residency& residency)
        : m_request(request),
          m_problem(request.problem),
          m_tiling(tiling),
          m_residency(residency),
          m_blocks(int64_t{tiling.groups} * tiling.pieces),
          m_neighbours(std::min<int64_t>(residency.blocks_per_multiprocessor,
                                         ceil_div(m_blocks, residency.multiprocessors))),
          m_warps_per_scheduler(real(ceil_div(m_neighbours * tiling.workers(), 4 * kWarp))),
          m_turns(real(ceil_div(m_problem.rows, tiling.teams))) {}

    double total() const {
        // The slower of the two decides, but they overlap less as they near each other.
        constexpr double kSharpness = 4;
        const double rows =
            std::pow(std::pow(arithmetic(), kSharpness) + std::pow(memory(), kSharpness), 1 / kSharpness);
        return start() + rows + column_sums();
    }

private:
    const PassCosts& pass() const { return m_request.backward ? kBackward : kForward; }
    bool is_split() const { return m_tiling.link == Link::PASSES; }
    bool adds_groups() const { return m_problem.wants_column_sums && m_tiling.groups > 1; }

    double waves() const {
        const double waves = std::max(real(m_tiling.groups) / m_residency.groups, 1.0);
        return m_tiling.link == Link::CLUSTER ? std::ceil(waves) : waves;
    }

    /// Whether too few registers are left for sum_columns() to start early, and the next kernel after it.
    bool shuts_out_the_sum() const {
        constexpr int kMostRegisters = 48 << 10;
        return adds_groups() &&
               m_neighbours * m_tiling.threads() * m_residency.registers_per_thread > kMostRegisters;
    }

    /// Launching, and the time that one thread's first and last rows have nothing to overlap with.
    double start() const {
        constexpr double kLaunch = 0.61, kCluster = 1.1, kCooperation = 4, kCyclesPerElement = 42;
        return kLaunch * (is_split() ? 3 : 1) + (m_tiling.link == Link::CLUSTER ? kCluster : 0) +
               (m_tiling.link == Link::GRID ? kCooperation : 0) +
               microseconds(kCyclesPerElement * m_tiling.elements * m_tiling.inputs);
    }

    double arithmetic() const {
        constexpr double kPrologue = 750, kBlockMerge = 40, kTripThroughCache = 3900, kPerMessage = 15;
        // Waits that no other warp fills count as so many more warps.
        constexpr double kIdleWarps = 2.1;
        const PassCosts& cycles = pass();
        const double work = cycles.fixed + cycles.per_element * m_tiling.elements +
                            (m_request.is_ragged() ? cycles.for_edges : 0) +
                            (m_tiling.team_warps() > 1 && !m_tiling.has_courier() ? kBlockMerge : 0);
        const double turn = std::max(work * (m_warps_per_scheduler + kIdleWarps),
                                     m_tiling.link == Link::GRID
                                         ? (kTripThroughCache + kPerMessage * m_tiling.pieces) / m_tiling.lag
                                         : 0);
        return waves() *
               microseconds(m_turns * turn * (is_split() ? 1.5 : 1) + kPrologue * m_warps_per_scheduler);
    }

    double memory() const {
        // A multiprocessor can draw somewhat more than its share of the bandwidth.
        constexpr double kOverdraw = 1.2, kPeakBytesPerMicrosecond = 4.4e6, kSecondRead = 1.1;
        const double used = std::min(real(m_blocks) / real(m_neighbours * m_residency.multiprocessors), 1.0);
        const double filled = waves() > 1 ? 1 : real(m_problem.rows) / (m_turns * m_tiling.teams);
        const double matrices = m_tiling.inputs * (is_split() ? 1 + kSecondRead : 1) + 1;
        return matrices * real(m_problem.dtype.size(m_problem.rows * m_problem.width)) * (1 + queue_loss()) /
               (kPeakBytesPerMicrosecond * std::min(kOverdraw * used * filled, 1.0));
    }

    /// Short queues leave memory idle. Long ones share it unequally, so that over many turns some
    /// multiprocessors fall behind and end alone.
    double queue_loss() const {
        constexpr double kLossPerKilobyte = 0.0024, kLossWhenFull = 0.037, kTurnsToDrift = 4.8;
        const double columns = std::min(real(m_tiling.team_threads * m_tiling.elements),
                                        real(m_problem.width) / m_tiling.pieces);
        const double kilobytes =
            (m_tiling.stages - m_tiling.lag - 0.5) * columns / 1024 *
            real(m_problem.dtype.size(m_neighbours * m_tiling.teams_per_block * m_tiling.inputs));
        const double starved = m_turns > 1 ? std::pow(pass().starved_kilobytes / kilobytes, 2) : 0;
        const double uneven = kLossPerKilobyte * kilobytes + (shuts_out_the_sum() ? kLossWhenFull : 0);
        return std::min(starved, 4.0) + uneven * m_turns / (m_turns + kTurnsToDrift);
    }

    double column_sums() const {
        constexpr double kJoinCyclesPerElement = 18, kLaunch = 1.4, kLateStart = 1.6, kTraffic = 2.6;
        const bool joins =
            m_problem.wants_column_sums && (m_tiling.teams_per_block > 1 || m_request.is_ragged());
        const double join =
            joins ? microseconds(kJoinCyclesPerElement * m_tiling.elements * m_warps_per_scheduler) : 0;
        if (!adds_groups()) return join;
        const double bytes = 2 * real(real_dtype(m_problem.dtype).size(m_tiling.groups * m_problem.width));
        return join + kLaunch + (shuts_out_the_sum() ? kLateStart : 0) +
               kTraffic * bytes / kBytesPerMicrosecond;
    }

    const Request& m_request;
    const Problem& m_problem;
    const Tiling& m_tiling;
    const Residency& m_residency;
    int64_t m_blocks;
    /// The blocks on the fullest multiprocessor.
    int64_t m_neighbours;
    double m_warps_per_scheduler, m_turns;
};

}  // namespace

double microseconds_of(const Request& request, const Tiling& tiling, const Residency& residency) {
    return Estimate(request, tiling, residency).total();
}

}  // namespace rondo::cuda::row_norm
