#include "cuda/layer_norm/tiling_search.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "cuda/layer_norm/team_shapes.h"
#include "cuda/layer_norm/tiling_cost.h"

namespace rondo::cuda::row_norm {
namespace {

class Search {
public:
    Search(const Context& context, const Request& request)
        : m_context(context), m_request(request), m_problem(request.problem) {}

    std::optional<CostedTiling> run() {
        for (const int elements : kElementCounts) {
            if (m_request.kernel({.elements = elements}) == nullptr) continue;
            load_kernels(elements);
            for (Tiling tiling :
                 team_shapes(m_context, m_request, elements, m_attributes.maxThreadsPerBlock)) {
                for (int ahead = 0; ahead <= kMostRowsAhead; ++ahead) {
                    lay_out_shared_memory(m_request, tiling, tiling.lag + 1 + ahead);
                    if (tiling.shared_bytes <= m_context.shared_bytes_per_block) consider_grids(tiling);
                }
            }
        }
        return m_best;
    }

private:
    /// Any form may run, since the pointers are not known yet. All take the same threads.
    void load_kernels(int elements) {
        for (const Link link : {Link::PASSES, Link::GRID, Link::NONE}) {
            const void* const kernel = m_request.kernel({.elements = elements, .link = link});
            check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       m_context.shared_bytes_per_block),
                  "loading the kernels");
            if (m_context.kernel_architecture >= 90)
                check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                      "loading the kernels");
        }
        check(cudaFuncGetAttributes(&m_attributes, m_request.kernel({.elements = elements})),
              "loading the kernels");
    }

    int blocks_per_multiprocessor(const Tiling& tiling, bool vectorized) const {
        int blocks = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, m_request.kernel(tiling, vectorized),
                                                            tiling.threads(), tiling.shared_bytes),
              "counting the blocks that fit");
        return blocks;
    }

    Residency residency_of(const Tiling& tiling) {
        int blocks = blocks_per_multiprocessor(tiling, true);
        // A cooperative launch must fit whichever form runs.
        if (tiling.link == Link::GRID) blocks = std::min(blocks, blocks_per_multiprocessor(tiling, false));
        int groups = blocks * m_context.multiprocessors / tiling.pieces;
        if (tiling.link == Link::PASSES) groups = std::max(groups, 1);
        if (tiling.link == Link::CLUSTER) {
            const auto [known, is_new] = m_clusters.try_emplace({tiling.pieces, blocks});
            if (is_new)
                known->second =
                    Launch(m_context, dim3(tiling.pieces), dim3(tiling.threads()), tiling.shared_bytes)
                        .in_clusters_of(tiling.pieces)
                        .most_active_clusters(m_request.kernel(tiling));
            groups = known->second;
        }
        return {m_context.multiprocessors, blocks, groups, m_attributes.numRegs};
    }

    void consider_grids(const Tiling& tiling) {
        const Residency residency = residency_of(tiling);
        if (residency.groups == 0) return;
        // More than three rows in a queue pay only where they are short.
        constexpr int64_t kMostBytesInDeepQueues = 96 << 10;
        if (tiling.stages - tiling.lag > 3 &&
            tiling.stages * turn_bytes(tiling, residency) > kMostBytesInDeepQueues)
            return;
        consider(tiling, residency, residency.groups);

        // Blocks that soon make way for others even out the multiprocessors' unequal shares of the bandwidth.
        // Each needs a neighbour to work while it starts, and would add a row to dweight and dbias.
        if (m_problem.wants_column_sums || tiling.link != Link::NONE || tiling.stages > 2 ||
            residency.blocks_per_multiprocessor < 2)
            return;
        constexpr int64_t kLeastWaves = 3;
        for (const int turns : {2, 4}) {
            const int64_t groups = ceil_div(m_problem.rows, turns * tiling.teams_per_block);
            if (groups >= kLeastWaves * residency.groups) consider(tiling, residency, groups);
        }
    }

    void consider(Tiling tiling, const Residency& residency, int64_t groups) {
        constexpr int64_t kMostTeams = std::numeric_limits<int>::max() / 2;
        tiling.teams = static_cast<int>(
            teams_in(std::min(std::min(groups, m_request.most_groups) * tiling.teams_per_block, kMostTeams)));
        tiling.groups = ceil_div(tiling.teams, tiling.teams_per_block);
        if (m_problem.rows / tiling.teams > kMostTeams) return;
        if (tiling.link == Link::GRID && tiling.groups > residency.groups) return;

        tiling.early_turns = early_turns(tiling, residency);
        const double microseconds = microseconds_of(m_request, tiling, residency);
        if (!m_best || microseconds < m_best->microseconds) m_best = {tiling, microseconds};
    }

    /// The step between a team's rows must be whole vectors. Ragged rows gain if it is whole cache lines.
    int64_t teams_in(int64_t room) const {
        if (m_problem.rows <= room) return m_problem.rows;
        const auto row_bytes = static_cast<int64_t>(m_problem.dtype.size(m_problem.width));
        const auto rounded = [&](int64_t bytes) {
            const int64_t period = bytes / std::gcd(row_bytes, bytes);
            return std::min(std::max(room / period, int64_t{1}) * period, m_problem.rows);
        };
        for (int bytes = kLineBytes; bytes > kVectorBytes && m_request.is_ragged(); bytes /= 2) {
            if (const int64_t teams = rounded(bytes); teams <= room && teams >= room - room / 24)
                return teams;
        }
        return rounded(kVectorBytes);
    }

    int early_turns(const Tiling& tiling, const Residency& residency) const {
        // Placed round an earlier kernel's blocks, clusters pack badly, and the last ones wait for a second
        // wave.
        const bool packs = tiling.link == Link::CLUSTER && 4 * tiling.groups > 3 * residency.groups;
        if (packs || tiling.link == Link::GRID) return 0;
        if (m_request.is_ragged() || tiling.groups > residency.groups) return 1;
        // About what a multiprocessor could draw between two kernels. More holds up the one that is ending.
        constexpr int64_t kEarlyBytes = 48 << 10, kMostTurns = 3;
        return static_cast<int>(std::min(ceil_div(kEarlyBytes, turn_bytes(tiling, residency)), kMostTurns));
    }

    /// What a full multiprocessor reads in one turn.
    int64_t turn_bytes(const Tiling& tiling, const Residency& residency) const {
        const int64_t threads = int64_t{residency.blocks_per_multiprocessor} * tiling.workers();
        return threads * tiling.elements * tiling.inputs * static_cast<int64_t>(m_problem.dtype.size());
    }

    const Context& m_context;
    const Request& m_request;
    const Problem& m_problem;
    /// Of the kernels under consideration.
    cudaFuncAttributes m_attributes{};
    /// The clusters that fit, by their blocks and the blocks on a multiprocessor. Asking is slow.
    std::map<std::pair<int, int>, int> m_clusters;
    std::optional<CostedTiling> m_best;
};

}  // namespace

std::optional<CostedTiling> best_tiling(const Context& context, const Request& request) {
    return Search(context, request).run();
}

}  // namespace rondo::cuda::row_norm
