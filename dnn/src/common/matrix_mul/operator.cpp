#include <cmath>
#include <limits>

#include "common/layer/dispatch.h"
#include "common/layer/expect.h"
#include "common/matrix_mul/problem.h"
#include "rondo/oprs/matrix_mul.h"

namespace rondo {
namespace matrix_mul {
namespace {

/// A lone row's stride means nothing, so it gets one that every library accepts.
int64_t pitch_of(const TensorLayout& matrix) {
    return matrix.ndim == 2 && matrix[0] > 1 ? matrix.stride[0] : padded(static_cast<int64_t>(matrix[1]));
}

View view_of(const TensorND& matrix) { return matrix_view(matrix, pitch_of(matrix.layout)); }

/// `may_repeat` allows a row stride of 0.
void expect_matrix(const char* name, const TensorLayout& given, bool may_repeat = false) {
    constexpr int64_t kMostExtent = std::numeric_limits<int32_t>::max();
    expect_floats(name, given);
    if (given.ndim != 2 || given[0] > kMostExtent || given[1] > kMostExtent)
        fail("{}: expected a matrix of at most {} rows and columns, got {}", name, kMostExtent,
             given.to_string());
    if (given.is_empty()) return;
    const bool rows_apart =
        pitch_of(given) >= static_cast<int64_t>(given[1]) || (may_repeat && pitch_of(given) == 0);
    if (!rows_apart || (given[1] > 1 && given.stride[1] != 1))
        fail("{}: expected an inner stride of 1 and a row stride of at least the width, got {}", name,
             given.to_string());
}

void expect_result(const char* name, const TensorLayout& given, const TensorLayout& expected,
                   bool may_repeat = false) {
    expect_like(name, given, expected);
    expect_matrix(name, given, may_repeat);
}

TensorLayout result_layout(const Problem& problem) {
    return {{static_cast<size_t>(problem.m), static_cast<size_t>(problem.n)}, problem.result_dtype};
}

Problem describe_product(const auto& param, const TensorLayout& a, const TensorLayout& b) {
    using param::ComputeMode;
    expect_matrix("A", a);
    expect_matrix("B", b);
    expect_dtype("B", b.dtype, a.dtype);
    expect_known("compute_mode", param.compute_mode, ComputeMode::TF32);
    const bool tf32 = param.compute_mode == ComputeMode::TF32;
    if (tf32 && a.dtype != dtype::Float32())
        fail("compute_mode: TF32 expects Float32 tensors, got {}", a.dtype.name());
    if (param.compute_mode == ComputeMode::FLOAT32 && a.dtype.size() != 2)
        fail("compute_mode: FLOAT32 expects Float16 or BFloat16 tensors, got {}", a.dtype.name());
    const size_t k = a[param.transposeA ? 0 : 1];
    if (b[param.transposeB ? 1 : 0] != k)
        fail("B: expected {} {} to match A, got {}", k, param.transposeB ? "columns" : "rows", b.to_string());
    return {.dtype = a.dtype,
            .result_dtype = a.dtype,
            .m = static_cast<int64_t>(a[param.transposeA ? 1 : 0]),
            .n = static_cast<int64_t>(b[param.transposeB ? 0 : 1]),
            .k = static_cast<int64_t>(k),
            .a_pitch = pitch_of(a),
            .b_pitch = pitch_of(b),
            .transpose_a = param.transposeA,
            .transpose_b = param.transposeB,
            .tf32 = tf32};
}

Formula formula_of(const param::ResidualMatrixMul& param) {
    expect_known("activation", param.activation, Formula::Unary::SILU);
    expect_known("binary1", param.binary1, Formula::Binary::MUL);
    expect_known("binary2", param.binary2, Formula::Binary::MUL);
    expect_known("unary", param.unary, Formula::Unary::SILU);
    if (!std::isfinite(param.alpha)) fail("alpha: expected a finite number, got {}", param.alpha);
    if (!std::isfinite(param.beta)) fail("beta: expected a finite number, got {}", param.beta);
    return {param.activation, {param.binary1, param.binary2}, param.unary, param.alpha, param.beta};
}

struct PlainCall {
    static constexpr const char* kName = "MatrixMul";
    static constexpr auto kTable = &Backend::Tables::matrix_mul;

    param::MatrixMul param;
    TensorND a, b, c;

    Problem describe() const {
        expect_known("format", param.format, param::MatrixMulFormat::DEFAULT);
        Problem problem = describe_product(param, a.layout, b.layout);
        expect_like("C", c.layout, result_layout(problem), real_dtype(problem.dtype));
        expect_matrix("C", c.layout);
        problem.result_dtype = c.layout.dtype;
        return problem;
    }

    void check_memory(MemoryCheck& check) const {
        check.add({"A"}, a, MemoryCheck::READ);
        check.add({"B"}, b, MemoryCheck::READ);
        check.add({"C"}, c, MemoryCheck::WRITE);
    }

    Tensors tensors() const {
        Tensors views{view_of(a), view_of(b), {}};
        views.epilogue.dst = view_of(c);
        return views;
    }
};

struct ResidualCall {
    static constexpr const char* kName = "ResidualMatrixMul";
    static constexpr auto kTable = &Backend::Tables::matrix_mul;

    param::ResidualMatrixMul param;
    TensorND a, b, bias, residual1, residual2, dst = {}, pre_activation = {};
    ResidualMatrixMulExtras extras = {};

    Problem describe_inputs() const {
        Problem problem = describe_product(param, a.layout, b.layout);
        problem.formula = formula_of(param);
        const TensorLayout result = result_layout(problem);
        const DType real = real_dtype(problem.dtype);
        if (present(bias)) {
            const TensorShape row =
                bias.layout.ndim == 2 ? TensorShape{1, result[1]} : TensorShape{result[1]};
            expect_dense("bias", bias.layout, {row, problem.dtype}, real);
        }
        if (present(residual1)) expect_result("residual1", residual1.layout, result, true);
        if (present(residual2)) expect_result("residual2", residual2.layout, result, true);
        if (present(extras.alpha)) expect_like("alpha", extras.alpha.layout, {{1}, real});
        if (present(extras.beta)) expect_like("beta", extras.beta.layout, {{1}, real});
        return problem;
    }

    Problem describe() const {
        Problem problem = describe_inputs();
        expect_result("dst", dst.layout, result_layout(problem));
        if (present(pre_activation))
            expect_result("pre_activation", pre_activation.layout, result_layout(problem));
        for (const TensorND* tensor : {&residual1, &residual2, &pre_activation})
            problem.result_sized_tensors += present(*tensor) ? 1 : 0;
        problem.has_epilogue = problem.formula != Formula{} || problem.result_sized_tensors > 1 ||
                               present(bias) || present(extras.alpha);
        return problem;
    }

    void check_memory(MemoryCheck& check) const {
        check.add({"A"}, a, MemoryCheck::READ);
        check.add({"B"}, b, MemoryCheck::READ);
        check.add({"bias"}, bias, MemoryCheck::READ);
        check.add_replaceable({"residual1"}, residual1, {&dst});
        check.add_replaceable({"residual2"}, residual2, {&dst});
        check.add({"alpha"}, extras.alpha, MemoryCheck::READ);
        check.add({"beta"}, extras.beta, MemoryCheck::READ);
        check.add({"dst"}, dst, MemoryCheck::WRITE);
        check.add({"pre_activation"}, pre_activation, MemoryCheck::WRITE);
    }

    Tensors tensors() const {
        return {view_of(a),
                view_of(b),
                {matrix_view(bias, 0),
                 {view_of(residual1), view_of(residual2)},
                 matrix_view(extras.alpha, 0),
                 matrix_view(extras.beta, 0),
                 view_of(dst),
                 view_of(pre_activation)}};
    }
};

}  // namespace
}  // namespace matrix_mul

using matrix_mul::PlainCall;
using matrix_mul::ResidualCall;

void MatrixMul::deduce_dtype(DType A, DType B, DType& C) const {
    as_operator<PlainCall>([&] {
        if (A.category() != DTypeCategory::FLOAT) fail("A: expected a float dtype, got {}", A.name());
        expect_dtype("B", B, A);
        if (C.valid()) expect_dtype("C", C, A, real_dtype(A));
    });
    if (!C.valid()) C = A;
}

void MatrixMul::deduce_layout(const TensorLayout& A, const TensorLayout& B, TensorLayout& C) const {
    auto problem = as_operator<PlainCall>([&] { return matrix_mul::describe_product(param(), A, B); });
    problem.result_dtype = C.dtype;
    deduce_dtype(A.dtype, B.dtype, problem.result_dtype);
    C = matrix_mul::result_layout(problem);
}

size_t MatrixMul::get_workspace_in_bytes(const TensorLayout& A, const TensorLayout& B,
                                         const TensorLayout& C) {
    return Dispatch<PlainCall>::workspace_size(*this, {param(), unplaced(A), unplaced(B), unplaced(C)});
}

std::vector<AlgorithmInfo> MatrixMul::get_all_algorithms_info(const TensorLayout& A, const TensorLayout& B,
                                                              const TensorLayout& C) const {
    return Dispatch<PlainCall>::algorithms(*this, {param(), unplaced(A), unplaced(B), unplaced(C)});
}

void MatrixMul::exec(const TensorND& A, const TensorND& B, const TensorND& C, Workspace workspace) {
    Dispatch<PlainCall>::run(*this, {param(), A, B, C}, workspace);
}

void ResidualMatrixMul::deduce_layout(const TensorLayout& A, const TensorLayout& B, const TensorLayout& bias,
                                      const TensorLayout& residual1, const TensorLayout& residual2,
                                      TensorLayout& dst, TensorLayout& pre_activation) const {
    const ResidualCall call{param(),        unplaced(A),         unplaced(B),
                            unplaced(bias), unplaced(residual1), unplaced(residual2)};
    dst = pre_activation =
        as_operator<ResidualCall>([&] { return matrix_mul::result_layout(call.describe_inputs()); });
}

size_t ResidualMatrixMul::get_workspace_in_bytes(const TensorLayout& A, const TensorLayout& B,
                                                 const TensorLayout& bias, const TensorLayout& residual1,
                                                 const TensorLayout& residual2, const TensorLayout& dst,
                                                 const TensorLayout& pre_activation,
                                                 const ResidualMatrixMulExtras& extras) {
    return Dispatch<ResidualCall>::workspace_size(
        *this,
        unplaced_call<ResidualCall>(param(), extras, A, B, bias, residual1, residual2, dst, pre_activation));
}

std::vector<AlgorithmInfo> ResidualMatrixMul::get_all_algorithms_info(
    const TensorLayout& A, const TensorLayout& B, const TensorLayout& bias, const TensorLayout& residual1,
    const TensorLayout& residual2, const TensorLayout& dst, const TensorLayout& pre_activation,
    const ResidualMatrixMulExtras& extras) const {
    return Dispatch<ResidualCall>::algorithms(
        *this,
        unplaced_call<ResidualCall>(param(), extras, A, B, bias, residual1, residual2, dst, pre_activation));
}

void ResidualMatrixMul::exec(const TensorND& A, const TensorND& B, const TensorND& bias,
                             const TensorND& residual1, const TensorND& residual2, const TensorND& dst,
                             const TensorND& pre_activation, Workspace workspace,
                             const ResidualMatrixMulExtras& extras) {
    Dispatch<ResidualCall>::run(
        *this, {param(), A, B, bias, residual1, residual2, dst, pre_activation, extras}, workspace);
}

}  // namespace rondo
