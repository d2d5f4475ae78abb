#include "cpu/layers/algorithms.h"

namespace rondo::cpu {

using layer_norm::BackwardTensors;
using layer_norm::ForwardTensors;
using layer_norm::Problem;

namespace {

constexpr const char* kName = "rows";

/// One thread's microseconds.
double time_for(const Problem& problem, int tensors) {
    const auto bytes = static_cast<double>(problem.dtype.size(problem.rows * problem.width));
    return Context::copy_time(bytes * (tensors + (problem.has_addend ? 1 : 0)));
}

/// Each thread sums the columns of its own rows, and then their sums are added in order.
class BackwardPlan final : public Plan<BackwardTensors> {
public:
    BackwardPlan(Context& context, const Problem& problem)
        : m_context(context),
          m_problem(problem),
          m_real(real_dtype(problem.dtype)),
          m_parts(
              static_cast<int>(std::min<int64_t>(context.threads.worth(time_for(problem, 3)), problem.rows))),
          m_pitch(round_up(problem.width, kLineBytes / sizeof(float))) {
        const int64_t elements = problem.wants_column_sums ? m_parts * kSummed * m_pitch : 0;
        m_totals = m_memory.book(elements, m_real);
        m_recent = m_memory.book(problem.rows > kRowsAtOnce ? elements : 0, m_real);
    }

    size_t workspace_bytes() const override { return m_memory.bytes(); }
    double cost() const override { return time_for(m_problem, 3) / m_parts; }

    void run(const BackwardTensors& tensors, std::byte* workspace) const override {
        const View totals = View::dense(m_totals.in(workspace), m_real, kSummed, m_pitch);
        const View recent = View::dense(m_recent.in(workspace), m_real, kSummed, m_pitch);
        m_context.threads.run(m_parts, [&](int part) {
            const Range rows = Range{0, m_problem.rows}.part(part, m_parts);
            for (int64_t first = rows.begin; first < rows.end; first += kRowsAtOnce) {
                const View sums = (first == rows.begin ? totals : recent).from(part);
                m_context.copy({sums, {}, kSummed, m_pitch});
                m_context.kernels.normalize_backward(m_problem, tensors,
                                                     {first, std::min(first + kRowsAtOnce, rows.end)}, sums);
                if (first != rows.begin) add(totals.from(part), sums);
            }
        });
        for (int part = 1; part < m_parts; ++part) add(totals, totals.from(part));
        m_context.copy({tensors.dweight, totals, 1, m_problem.width});
        m_context.copy({tensors.dbias, totals.from(0, 1), 1, m_problem.width});
    }

private:
    /// dweight and dbias.
    static constexpr int64_t kSummed = 2;
    /// Summing in two levels keeps the rounding from growing with the rows.
    static constexpr int64_t kRowsAtOnce = 512;

    void add(const View& total, const View& sums) const {
        m_context.copy(
            {.destination = total, .source = sums, .rows = kSummed, .columns = m_pitch, .addend = total});
    }

    Context& m_context;
    Problem m_problem;
    DType m_real;
    int m_parts;
    int64_t m_pitch;
    MemoryPlan m_memory;
    Region m_totals, m_recent;
};

}  // namespace

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm(Context& context) {
    return make_algorithm<Problem, ForwardTensors>(kName, [&context](const Problem& problem,
                                                                     size_t /*limit*/) {
        const double alone = time_for(problem, 2);
        const auto run = [&context, problem, alone](const ForwardTensors& tensors, std::byte* /*workspace*/) {
            context.threads.share(problem.rows, alone,
                                  [&](Range rows) { context.kernels.normalize(problem, tensors, rows); });
        };
        return propose_to<ForwardTensors>(run, alone / context.threads.worth(alone));
    });
}

std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward(Context& context) {
    return make_algorithm<Problem, BackwardTensors>(
        kName, [&context](const Problem& problem, size_t /*limit*/) {
            return Proposal<BackwardTensors>{std::make_unique<BackwardPlan>(context, problem)};
        });
}

}  // namespace rondo::cpu
