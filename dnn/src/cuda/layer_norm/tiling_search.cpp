#include "cuda/layer_norm/tiling_search.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace rondo::cuda::row_norm {
namespace {

constexpr int kWarp = 32;
constexpr int kMostClusterBlocks = 16;

class Search {
public:
    Search(const Context& context, const Request& request)
        : m_context(context),
          m_request(request),
          m_problem(request.problem),
          m_lanes(kVectorBytes / static_cast<int>(m_problem.dtype.size())),
          m_window(m_problem.width + (m_problem.width % m_lanes == 0 ? 0 : m_lanes - 1)) {}

    std::optional<CostedTiling> run() {
        for (const int elements : kElementCounts) {
            if (m_request.kernel(elements) == nullptr) continue;
            if (!load_kernels(elements)) continue;
            if (is_split()) {
                for (const int threads : {128, 256, kMostThreads})
                    consider(elements, ceil_div(m_window, threads * elements));
                continue;
            }
            const int most_pieces = m_context.kernel_architecture >= 90 ? kMostClusterBlocks : 1;
            for (int pieces = 1; pieces <= most_pieces; ++pieces) consider(elements, pieces);
        }
        return m_best;
    }

private:
    bool is_split() const { return m_request.placement == RowPlacement::SPLIT; }

    /// False for a kernel that spills registers: beside the queue, too little cache is left to catch them.
    bool load_kernels(int elements) {
        for (const bool aligned : {false, true}) {
            const void* const kernel = m_request.kernel(elements, aligned);
            check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       m_context.shared_bytes_per_block),
                  "loading the kernels");
            if (m_context.kernel_architecture >= 90)
                check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                      "loading the kernels");
        }
        cudaFuncAttributes attributes{};
        check(cudaFuncGetAttributes(&attributes, m_request.kernel(elements)), "loading the kernels");
        m_most_threads = attributes.maxThreadsPerBlock;
        return attributes.localSizeBytes <= 16 || elements <= 16;
    }

    void consider(int elements, int64_t pieces) {
        const int64_t needed = ceil_div(m_window, pieces * elements);
        // Small blocks are not worth a cluster, and under four lanes a team's accesses are too short.
        if (needed > m_most_threads || (pieces > 1 && needed < 4 * kWarp) ||
            (needed <= 2 && elements > kElementCounts[0]))
            return;
        Tiling tiling{.elements = elements, .pieces = static_cast<int>(pieces)};
        tiling.team_threads = static_cast<int>(
            needed > kWarp || is_split() ? round_up(needed, kWarp) : std::bit_ceil<uint64_t>(needed));
        tiling.inputs = (m_request.backward ? 2 : 1) + (m_problem.has_addend ? 1 : 0);
        if (pieces == 1) tiling.teams_per_block = teams_per_block(tiling.team_threads);
        if (!fit_queue(tiling) || !fit_grid(tiling)) return;
        const double microseconds = cost(tiling);
        if (!m_best || microseconds < m_best->microseconds) m_best = {tiling, microseconds};
    }

    int teams_per_block(int team_threads) const {
        // Larger blocks leave fewer rows of dweight and dbias to add up.
        const int threads = m_problem.wants_column_sums ? m_most_threads : 4 * kWarp;
        const int64_t share = ceil_div(m_problem.rows, m_context.multiprocessors);
        const int teams = static_cast<int>(std::clamp<int64_t>(threads / team_threads, 1, share));
        return round_up(teams, ceil_div(kWarp, team_threads));
    }

    int blocks_per_multiprocessor(const Tiling& tiling) const {
        int blocks = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, m_request.kernel(tiling.elements),
                                                            tiling.threads(), tiling.shared_bytes),
              "counting the blocks that fit");
        return blocks;
    }

    /// Takes as many stages as keep memory busy, without costing a resident block.
    bool fit_queue(Tiling& tiling) const {
        constexpr int kBytesUnderWay = 40 << 10;
        constexpr int kReservedPerBlock = 1 << 10;
        const int real_size = static_cast<int>(real_dtype(m_problem.dtype).size());
        const int elements = tiling.threads() * tiling.elements;
        const int stage_bytes = tiling.inputs * static_cast<int>(m_problem.dtype.size(elements));
        const int messages = is_split() ? 0 : 2 * tiling.pieces * tiling.threads() / kWarp;
        const int message_bytes =
            2 * static_cast<int>(sizeof(uint64_t)) + messages * kMomentsSize * real_size;
        const int blocks = std::max(blocks_per_multiprocessor(tiling), 1);
        const int room = (m_context.shared_bytes_per_block + kReservedPerBlock) / blocks - kReservedPerBlock -
                         message_bytes;
        tiling.stages = std::clamp(
            std::min(room / stage_bytes, ceil_div(kBytesUnderWay, blocks * stage_bytes)), 1, kMostStages);
        const bool joins_teams = m_problem.wants_column_sums && tiling.teams_per_block > 1;
        tiling.queue_bytes =
            std::max(tiling.stages * stage_bytes, joins_teams ? 2 * elements * real_size : 0);
        tiling.shared_bytes = tiling.queue_bytes + message_bytes;
        return tiling.shared_bytes <= m_context.shared_bytes_per_block;
    }

    int resident_groups(const Tiling& tiling) const {
        if (tiling.pieces == 1 || is_split())
            return std::max(blocks_per_multiprocessor(tiling) * m_context.multiprocessors / tiling.pieces, 1);
        return Launch(m_context, dim3(tiling.pieces), dim3(tiling.threads()), tiling.shared_bytes)
            .in_clusters_of(tiling.pieces)
            .most_active_clusters(m_request.kernel(tiling.elements));
    }

    bool fit_grid(Tiling& tiling) const {
        const int64_t groups = std::min<int64_t>(resident_groups(tiling), m_request.most_groups);
        if (groups == 0) return false;
        // So many rows make a whole number of vectors.
        const int64_t period = m_lanes / std::gcd<int64_t>(m_problem.width, m_lanes);
        const int64_t room = groups * tiling.teams_per_block;
        tiling.teams = static_cast<int>(std::min(
            m_problem.rows, m_problem.rows <= room ? room : std::max(room / period * period, period)));
        tiling.groups = ceil_div(tiling.teams, tiling.teams_per_block);
        return m_problem.rows / tiling.teams < std::numeric_limits<int>::max();
    }

    double cost(const Tiling& tiling) const {
        const auto real = [](auto value) { return static_cast<double>(value); };
        const int64_t blocks = int64_t{tiling.groups} * tiling.pieces;
        const bool in_cluster = tiling.pieces > 1 && !is_split();
        const double passes = is_split() ? 2 : 1;
        // A multiprocessor can draw somewhat more than its share of the bandwidth.
        const double busy = std::min(1.12 * real(blocks) / m_context.multiprocessors, 1.0);
        const double memory = (passes * tiling.inputs + 1) *
                              real(m_problem.dtype.size(m_problem.rows * m_problem.width)) /
                              (busy * kBytesPerMicrosecond);

        // Fitted on an H200. With few warps, a scheduler waits for each one's chain of shuffles and barriers.
        // Over many turns, the fewest elements cost nearly as much as twice as many.
        const int charged = m_problem.rows > tiling.teams ? std::max(tiling.elements, 14) : tiling.elements;
        const int cycles = charged * (m_request.backward ? 20 : 14) + 135 +
                           (tiling.team_warps() > 1 ? 60 : 0) + (in_cluster ? 130 : 0) +
                           (m_window != m_problem.width ? 180 : 0);
        const double warps_per_scheduler =
            real(ceil_div(blocks, m_context.multiprocessors)) * tiling.threads() / (4 * kWarp);
        const double turn = cycles * std::max(warps_per_scheduler, 2.7) / kCyclesPerMicrosecond;
        const double compute = passes * real(ceil_div(m_problem.rows, tiling.teams)) * turn;

        const bool sums = m_problem.wants_column_sums && tiling.groups > 1;
        const double sum_bytes =
            sums ? 4 * real(real_dtype(m_problem.dtype).size(tiling.groups * m_problem.width)) : 0;
        const double launches = (is_split() ? 3 : 1) + (sums ? 1 : 0);
        // The turns that pass before memory is busy, and after it is done.
        const double ramp = m_problem.dtype.size() == 2 ? 3.5 : 3;
        // Threads beyond a row's end make their warps mask every element.
        const double masking =
            1 + (1 - real(m_window) / (real(tiling.pieces) * tiling.team_threads * tiling.elements)) / 6;
        return masking * std::max(memory, compute) + std::min(memory, compute) / 32 + ramp * turn +
               sum_bytes / kBytesPerMicrosecond + launches * kLaunchMicroseconds;
    }

    const Context& m_context;
    const Request& m_request;
    const Problem& m_problem;
    int m_lanes;
    /// The most elements that the vectors round one row can hold.
    int64_t m_window;
    /// In a block of the kernel under consideration.
    int m_most_threads = 0;
    std::optional<CostedTiling> m_best;
};

}  // namespace

std::optional<CostedTiling> best_tiling(const Context& context, const Request& request) {
    return Search(context, request).run();
}

}  // namespace rondo::cuda::row_norm
