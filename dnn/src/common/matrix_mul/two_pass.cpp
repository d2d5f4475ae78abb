#include "common/matrix_mul/two_pass.h"

#include <algorithm>

namespace rondo::matrix_mul {
namespace {

/// Bounds the product's buffer, at a size where a chunk still fills any device.
constexpr size_t kMostProductBytes = size_t{256} << 20;

EpilogueTensors from_row(EpilogueTensors tensors, int64_t row) {
    for (View& residual : tensors.residuals) residual = residual.from(0, row);
    tensors.dst = tensors.dst.from(0, row);
    tensors.pre_activation = tensors.pre_activation.from(0, row);
    return tensors;
}

class TwoPassPlan final : public Plan<Tensors> {
public:
    TwoPassPlan(const Problem& problem, Primitives& primitives, Speed speed, EpiloguePass pass,
                int64_t chunk_rows)
        : m_problem(problem),
          m_primitives(primitives),
          m_speed(speed),
          m_pass(std::move(pass)),
          m_storage(primitives.storage_dtype(problem.dtype)),
          m_chunk_rows(is_direct() ? problem.m : chunk_rows) {
        if (problem.k == 0) return;
        if (m_storage != problem.dtype) {
            m_a = m_memory.book(padded(m_chunk_rows) * padded(problem.k), m_storage);
            m_b = m_memory.book(padded(problem.k) * padded(problem.n), m_storage);
        }
        if (!is_direct()) m_product = m_memory.book(m_chunk_rows * padded(problem.n), real_dtype(m_storage));
        const View stored{.dtype = m_storage.enumv()};
        m_scratch = m_memory.book(primitives.matmul_workspace_bytes(
            {m_chunk_rows, problem.n, problem.k, stored, stored, stored, problem.transpose_a,
             problem.transpose_b, false, problem.tf32}));
    }

    size_t workspace_bytes() const override { return m_memory.bytes(); }

    double cost() const override {
        const auto [m, n, k] = std::array{static_cast<double>(m_problem.m), static_cast<double>(m_problem.n),
                                          static_cast<double>(m_problem.k)};
        const auto size = static_cast<double>(m_problem.dtype.size());
        const double sum_size = is_direct() ? size : static_cast<double>(real_dtype(m_storage).size());
        const double gain =
            size == 2 ? m_speed.narrow_gain : (m_problem.tf32 ? std::max(m_speed.narrow_gain / 2, 1.0) : 1);
        const double product =
            std::max(m * n * k / (gain * m_speed.products_per_microsecond),
                     ((m + n) * k * size + m * n * sum_size) / m_speed.bytes_per_microsecond);
        const double pass_bytes =
            is_direct() ? 0 : m * n * (sum_size + m_problem.result_sized_tensors * size);
        const auto passes = static_cast<double>(ceil_div(m_problem.m, m_chunk_rows) * (is_direct() ? 1 : 2));
        return product + pass_bytes / m_speed.bytes_per_microsecond + passes * m_speed.microseconds_per_pass;
    }

    void run(const Tensors& tensors, std::byte* workspace) const override {
        const Problem& problem = m_problem;
        const View b = in_storage(tensors.b, m_b.in(workspace), problem.k, problem.n, problem.transpose_b);
        const View product = is_direct() ? tensors.epilogue.dst
                                         : View::dense(m_product.in(workspace), real_dtype(m_storage),
                                                       m_chunk_rows, padded(problem.n));
        for (int64_t row = 0; row < problem.m; row += m_chunk_rows) {
            const int64_t rows = std::min(m_chunk_rows, problem.m - row);
            const View first = problem.transpose_a ? tensors.a.from(0, 0, row) : tensors.a.from(0, row);
            const View a = in_storage(first, m_a.in(workspace), rows, problem.k, problem.transpose_a);
            if (problem.k != 0) {
                m_primitives.matmul({rows, problem.n, problem.k, a, b, product, problem.transpose_a,
                                     problem.transpose_b, false, problem.tf32},
                                    m_scratch.workspace(workspace));
            }
            if (!is_direct())
                m_pass({problem.formula, from_row(tensors.epilogue, row), product, rows, problem.n});
        }
    }

private:
    /// Whether matmul() can write the result itself.
    bool is_direct() const {
        return !m_problem.has_epilogue && m_storage == m_problem.dtype && m_problem.k != 0;
    }

    /// The operand as matmul() takes it: itself, or a converted copy if there is a buffer for one.
    View in_storage(const View& operand, std::byte* buffer, int64_t rows, int64_t columns,
                    bool transposed) const {
        if (buffer == nullptr) return operand;
        if (transposed) std::swap(rows, columns);
        const Transfer copy{
            View::dense(buffer, m_storage, rows, padded(columns)), {1, rows, columns}, operand};
        m_primitives.transfer({&copy, 1});
        return copy.destination;
    }

    Problem m_problem;
    Primitives& m_primitives;
    Speed m_speed;
    EpiloguePass m_pass;
    DType m_storage;
    int64_t m_chunk_rows;
    MemoryPlan m_memory;
    Region m_a, m_b, m_product, m_scratch;
};

}  // namespace

std::unique_ptr<MatrixMulAlgorithm> make_two_pass(const char* name, Primitives& primitives, Speed speed,
                                                  EpiloguePass pass) {
    return make_algorithm<Problem, Tensors>(name, [&primitives, speed, pass = std::move(pass)](
                                                      const Problem& problem, size_t limit) {
        const size_t row_bytes = real_dtype(primitives.storage_dtype(problem.dtype)).size(padded(problem.n));
        for (int64_t rows = problem.m;; rows = padded(ceil_div(rows, 2))) {
            auto plan = std::make_unique<TwoPassPlan>(problem, primitives, speed, pass, rows);
            if (rows <= kPack || (plan->workspace_bytes() <= limit && rows * row_bytes <= kMostProductBytes))
                return Proposal<Tensors>{std::move(plan)};
        }
    });
}

}  // namespace rondo::matrix_mul
