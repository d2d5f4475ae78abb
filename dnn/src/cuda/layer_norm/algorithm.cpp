#include <algorithm>
#include <limits>

#include "common/fail.h"
#include "cuda/layer_norm/tiling_search.h"

namespace rondo::cuda {
namespace row_norm {
namespace {

std::array<View, 4> matrices_of(const ForwardTensors& tensors) {
    return {tensors.data, tensors.residual, tensors.dst, tensors.sum};
}
std::array<View, 4> matrices_of(const BackwardTensors& tensors) {
    return {tensors.data, tensors.diff, tensors.dsum, tensors.ddata};
}

/// Vectors need every matrix to start equally far past a boundary. Only a ragged width has room for that to
/// be more than 0.
void set_alignment(Rows& rows, const std::array<View, 4>& matrices, DType dtype) {
    const auto past = [](const View& view) { return reinterpret_cast<uintptr_t>(view.data) % kVectorBytes; };
    const size_t bytes = past(matrices[0]);
    rows.phase = static_cast<int>(bytes / dtype.size());
    rows.vectorized =
        (bytes == 0 || dtype.size(rows.width) % kVectorBytes != 0) &&
        std::ranges::all_of(matrices, [&](const View& view) { return !view || past(view) == bytes; });
}

template <class Tensors>
class RowPlan final : public Plan<Tensors> {
public:
    RowPlan(const Context& context, const Request& request, const CostedTiling& chosen)
        : m_context(context), m_request(request), m_tiling(chosen.tiling), m_cost(chosen.microseconds) {
        const Problem& problem = request.problem;
        const DType real = real_dtype(problem.dtype);
        if (m_tiling.link == Link::GRID || m_tiling.link == Link::PASSES)
            m_piece_moments = m_memory.book(problem.rows * m_tiling.pieces * kMomentsSize, real);
        if (m_tiling.link == Link::PASSES) m_row_moments = m_memory.book(problem.rows * kMomentsSize, real);
        if (problem.wants_column_sums && m_tiling.groups > 1) {
            for (Region& sums : m_column_sums) sums = m_memory.book(m_tiling.groups * pitch(), real);
        }
    }

    size_t workspace_bytes() const override { return m_memory.bytes(); }
    double cost() const override { return m_cost; }

    void run(const Tensors& tensors, std::byte* workspace) const override {
        if constexpr (std::is_same_v<Tensors, BackwardTensors>) {
            if (!m_column_sums[0].empty()) return run_in_groups(tensors, workspace);
        }
        run_rows(tensors, workspace);
    }

private:
    /// Of the groups' rows of dweight and dbias, which then start on cache lines.
    int64_t pitch() const { return round_up(m_request.problem.width, kLineBytes / sizeof(float)); }

    void run_in_groups(BackwardTensors tensors, std::byte* workspace) const {
        const Problem& problem = m_request.problem;
        ColumnSums sums{{}, {tensors.dweight, tensors.dbias}, m_tiling.groups, problem.width};
        for (int i = 0; i < 2; ++i)
            sums.partial[i] =
                View::dense(m_column_sums[i].in(workspace), real_dtype(problem.dtype), sums.groups, pitch());
        if (tensors.dweight) tensors.dweight = sums.partial[0];
        if (tensors.dbias) tensors.dbias = sums.partial[1];
        run_rows(tensors, workspace);
        sum_columns(m_context, sums);
    }

    void run_rows(const Tensors& tensors, std::byte* workspace) const {
        const Problem& problem = m_request.problem;
        Job<Tensors> job{
            {m_tiling, problem.width, problem.rows * problem.width,
             static_cast<int>(problem.rows / m_tiling.teams), static_cast<int>(problem.rows % m_tiling.teams),
             m_tiling.teams * problem.width, 1 / static_cast<float>(problem.width),
             static_cast<float>(problem.eps), problem.rms},
            tensors};
        set_alignment(job.rows, matrices_of(tensors), problem.dtype);
        if (!m_piece_moments.empty()) job.rows.moments = m_piece_moments.in(workspace);
        if (m_tiling.link == Link::PASSES) {
            launch(measuring(job));
            job.rows.pass = Pass::FINISH;
            job.rows.moments = m_row_moments.in(workspace);
            merge_moments(m_context, problem, !m_request.backward && !problem.rms,
                          m_piece_moments.in(workspace), m_tiling.pieces, job.rows.moments);
        }
        launch(job);
    }

    /// Leaves out what the sums do not depend on.
    static Job<Tensors> measuring(Job<Tensors> job) {
        job.rows.pass = Pass::MEASURE;
        if constexpr (std::is_same_v<Tensors, ForwardTensors>) {
            job.tensors.weight = job.tensors.bias = {};
        } else {
            job.rows.tiling.inputs = 2;
            job.tensors.dweight = job.tensors.dbias = {};
        }
        return job;
    }

    void launch(const Job<Tensors>& job) const {
        Launch launch(m_context, dim3(m_tiling.groups * m_tiling.pieces), dim3(m_tiling.threads()),
                      m_tiling.shared_bytes);
        if (m_tiling.link == Link::CLUSTER) launch.in_clusters_of(m_tiling.pieces);
        if (m_tiling.link == Link::GRID) launch.cooperative();
        if (m_tiling.early_turns > 0) launch.overlapped();
        launch.run(m_request.kernel(m_tiling, job.rows.vectorized), &job);
    }

    const Context& m_context;
    Request m_request;
    Tiling m_tiling;
    double m_cost;
    MemoryPlan m_memory;
    Region m_piece_moments, m_row_moments, m_column_sums[2];
};

template <class Tensors>
Proposal<Tensors> propose(const Context& context, const Problem& problem, RowPlacement placement,
                          size_t limit) {
    constexpr int64_t kMostGridSize = std::numeric_limits<int32_t>::max();
    if (placement == RowPlacement::SPLIT && problem.rows > kMostGridSize)
        return Proposal<Tensors>::refuse(text("takes at most {} rows", kMostGridSize));
    Request request{problem, std::is_same_v<Tensors, BackwardTensors>, placement, kMostGridSize};

    while (const std::optional<CostedTiling> chosen = best_tiling(context, request)) {
        auto plan = std::make_unique<RowPlan<Tensors>>(context, request, *chosen);
        if (plan->workspace_bytes() <= limit) return {std::move(plan)};
        if (problem.wants_column_sums && chosen->tiling.groups > 1 && request.most_groups > 1) {
            request.most_groups = std::min<int64_t>(request.most_groups, chosen->tiling.groups) / 2;
        } else if (chosen->tiling.link == Link::GRID) {
            request.allows_grid_link = false;
        } else {
            return {std::move(plan)};
        }
    }
    return Proposal<Tensors>::refuse(text("a row of {} elements does not fit on chip", problem.width));
}

template <class Tensors>
auto make(const Context& context, RowPlacement placement) {
    return make_algorithm<Problem, Tensors>(placement == RowPlacement::SPLIT ? "split" : "on_chip",
                                            [&context, placement](const Problem& problem, size_t limit) {
                                                return propose<Tensors>(context, problem, placement, limit);
                                            });
}

}  // namespace
}  // namespace row_norm

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm(const Context& context,
                                                              RowPlacement placement) {
    return row_norm::make<layer_norm::ForwardTensors>(context, placement);
}

std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward(const Context& context,
                                                                        RowPlacement placement) {
    return row_norm::make<layer_norm::BackwardTensors>(context, placement);
}

}  // namespace rondo::cuda
