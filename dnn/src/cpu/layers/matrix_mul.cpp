#include "common/matrix_mul/two_pass.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/chunk.h"
#include "cpu/platform.h"

namespace rondo::cpu {

using elemwise::Mode;
using matrix_mul::EpilogueJob;
using matrix_mul::Formula;

namespace {

/// One chunk's way through the epilogue, as a chain of Elemwise's vector kernels.
class EpilogueChunk {
public:
    EpilogueChunk(const Context& context, int64_t row, int64_t column, int64_t count)
        : m_context(context), m_row(row), m_column(column), m_count(count) {}

    void run(const EpilogueJob& job) {
        const matrix_mul::EpilogueTensors& tensors = job.tensors;
        m_values = scaled(m_results, job.product.from(0, m_row, m_column), job.formula.alpha, tensors.alpha);
        if (tensors.bias)
            apply(Mode::ADD, m_operand.read(m_context, tensors.bias.from(0, 0, m_column), m_count));
        write(tensors.pre_activation);
        apply(job.formula.activation);
        for (int which = 0; which < matrix_mul::kResiduals; ++which) {
            const View residual = tensors.residuals[which].from(0, m_row, m_column);
            if (!residual) continue;
            apply(job.formula.binaries[which] == Formula::Binary::ADD ? Mode::ADD : Mode::MUL,
                  scaled(m_operand, residual, job.formula.beta, tensors.beta));
        }
        apply(job.formula.unary);
        write(tensors.dst);
    }

private:
    const float* scaled(Chunk& chunk, const View& row, double factor, const View& given_factor) {
        const float scale = static_cast<float>(factor) * (given_factor ? given_factor.at<float>(0, 0, 0) : 1);
        const float* const values = row ? chunk.read(m_context, row, m_count) : chunk.fill(0, m_count);
        return scale == 1 ? values : map(Mode::MUL, values, m_factor.fill(scale, m_count), chunk);
    }

    const float* map(Mode mode, const float* x, const float* y, Chunk& result) const {
        const float* const sources[] = {x, y};
        m_context.kernels.map_for(mode)(sources, result.data(), m_count);
        return result.data();
    }

    void apply(Mode mode, const float* operand = nullptr) {
        m_values = map(mode, m_values, operand, m_results);
    }

    void apply(Formula::Unary function) {
        constexpr Mode kAfterIdentity[] = {Mode::RELU, Mode::TANH, Mode::SIGMOID, Mode::GELU, Mode::SILU};
        if (function != Formula::Unary::IDENTITY) apply(kAfterIdentity[static_cast<int>(function) - 1]);
    }

    void write(const View& matrix) const {
        Chunk::write(m_context, m_values, matrix.from(0, m_row, m_column), m_count);
    }

    Chunk m_results, m_operand, m_factor;
    const Context& m_context;
    int64_t m_row, m_column, m_count;
    const float* m_values = nullptr;
};

}  // namespace

std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_matrix_mul(Context& context, Primitives& primitives) {
    const auto pass =
        [&context, scalar = matrix_mul::epilogue_pass<float>(Platform{&context})](const EpilogueJob& job) {
            if (job.tensors.dst.dtype == DTypeEnum::Float64) return scalar(job);
            const double alone =
                Context::stream_time(static_cast<double>(2 * job.rows * job.columns * sizeof(float)));
            Chunk::for_each(context, job.rows, job.columns, alone,
                            [&](auto... place) { EpilogueChunk(context, place...).run(job); });
        };
    const double threads = context.threads.count();
    return matrix_mul::make_two_pass(
        "packed", primitives, {threads / context.multiply_time(1), threads / Context::stream_time(1)}, pass);
}

}  // namespace rondo::cpu
