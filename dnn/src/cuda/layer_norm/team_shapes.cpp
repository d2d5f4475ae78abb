#include "cuda/layer_norm/team_shapes.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace rondo::cuda::row_norm {
namespace {

constexpr int kMostClusterBlocks = 16;
/// Smaller blocks are not worth a link.
constexpr int kLeastLinkedThreads = 4 * kWarp;

class Shapes {
public:
    Shapes(const Context& context, const Request& request, int elements, int most_threads)
        : m_context(context),
          m_request(request),
          m_elements(elements),
          m_most_threads(most_threads),
          m_threads(ceil_div(std::max<int64_t>(request.problem.width / request.lanes(), 1) * request.lanes(),
                             elements)) {}

    std::vector<Tiling> list() && {
        if (m_request.placement == RowPlacement::SPLIT) {
            add_pieces(Link::PASSES, 0, m_most_threads / 2);
            add_pieces(Link::PASSES, 0, m_most_threads);
            return std::move(m_shapes);
        }
        if (m_threads <= m_most_threads) add_within_block();
        const bool has_clusters = m_context.kernel_architecture >= 90;
        // Messages over the grid are 16 bytes.
        const bool has_grid = m_request.allows_grid_link && m_request.problem.dtype != dtype::Float64();
        for (int threads = kLeastLinkedThreads; threads <= m_most_threads - kWarp && threads < m_threads;
             threads += kWarp) {
            if (has_clusters && ceil_div(m_threads, threads) <= kMostClusterBlocks)
                add_pieces(Link::CLUSTER, 1, threads);
            if (!has_grid || m_threads <= m_most_threads) continue;
            for (int lag = 1; lag <= kMostLag; ++lag) add_pieces(Link::GRID, lag, threads);
        }
        return std::move(m_shapes);
    }

private:
    void add_within_block() {
        const int needed = static_cast<int>(m_threads);
        // Edges take the lanes of a vector. Under four lanes, a team's accesses are too short.
        const int least = m_request.is_ragged() ? m_request.lanes() : m_elements > kElementCounts[0] ? 4 : 1;
        if (needed <= least / 2 && m_elements > kElementCounts[0]) return;
        const int threads = static_cast<int>(
            needed > kWarp ? round_up(needed, kWarp) : std::bit_ceil<unsigned>(std::max(needed, least)));
        const int64_t share = ceil_div(m_request.problem.rows, m_context.multiprocessors);
        int last = 0;
        // Larger blocks leave fewer rows of dweight and dbias to add up.
        for (int block = 4 * kWarp; block <= m_most_threads; block += 4 * kWarp) {
            const auto teams = static_cast<int>(
                round_up(std::clamp<int64_t>(block / threads, 1, share), ceil_div(kWarp, threads)));
            if (teams != std::exchange(last, teams))
                m_shapes.push_back(
                    {.elements = m_elements, .team_threads = threads, .teams_per_block = teams});
        }
    }

    /// As few pieces as blocks of `most` threads allow. A link adds only those that no smaller block would
    /// do.
    void add_pieces(Link link, int lag, int most) {
        const int64_t pieces = ceil_div(m_threads, most);
        const auto threads = static_cast<int>(round_up(ceil_div(m_threads, pieces), kWarp));
        if (link != Link::PASSES && threads != most) return;
        m_shapes.push_back({.elements = m_elements,
                            .team_threads = threads,
                            .pieces = static_cast<int>(pieces),
                            .link = link,
                            .lag = lag});
    }

    const Context& m_context;
    const Request& m_request;
    int m_elements, m_most_threads;
    /// That a row's vectors take.
    int64_t m_threads;
    std::vector<Tiling> m_shapes;
};

}  // namespace

std::vector<Tiling> team_shapes(const Context& context, const Request& request, int elements,
                                int most_threads) {
    return Shapes(context, request, elements, most_threads).list();
}

void lay_out_shared_memory(const Request& request, Tiling& tiling, int stages) {
    const Problem& problem = request.problem;
    const int real_size = static_cast<int>(real_dtype(problem.dtype).size());
    const int vectors = tiling.elements / request.lanes();
    tiling.inputs = (request.backward ? 2 : 1) + (problem.has_addend ? 1 : 0);
    tiling.stages = stages;
    tiling.edge_slots = request.is_ragged() ? tiling.inputs : 0;
    tiling.stage_slots = tiling.edge_slots + (request.backward ? 1 : 0) + tiling.inputs * vectors;
    tiling.stage_bytes = tiling.workers() * tiling.stage_slots * kVectorBytes;
    tiling.queue_bytes = stages * tiling.stage_bytes;
    if (problem.wants_column_sums) {
        const int window =
            (tiling.team_threads * vectors + 2) * (2 * request.lanes() * real_size + kVectorBytes);
        tiling.queue_bytes = std::max(tiling.queue_bytes, tiling.teams_per_block * window);
    }

    const bool exchanges = tiling.link != Link::NONE || tiling.team_warps() > 1;
    const int from_warps = exchanges ? tiling.teams_per_block * (tiling.team_warps() + 1) : 0;
    const int from_blocks = tiling.has_courier() ? tiling.pieces : 0;
    const int turn_bytes =
        static_cast<int>(sizeof(uint64_t)) + (from_warps + from_blocks) * kMomentsSize * real_size;
    tiling.shared_bytes = tiling.queue_bytes + 2 * turn_bytes;
}

}  // namespace rondo::cuda::row_norm
