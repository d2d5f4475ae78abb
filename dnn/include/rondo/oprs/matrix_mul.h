// docs/matrix_mul.md has the equations and shapes.
#pragma once

#include "rondo/oprs/layer_operator.h"

namespace rondo {

/// C = A·B
class RONDO_API MatrixMulForward : public LayerOperator<param::MatrixMul> {
public:
    static constexpr size_t NR_INPUTS = 2;
    static constexpr size_t NR_OUTPUTS = 1;
    using LayerOperator::LayerOperator;

    /// Fills an invalid C with the inputs' dtype, and checks any other: 16-bit inputs may give Float32.
    void deduce_dtype(DType A, DType B, DType& C) const;
    void deduce_layout(const TensorLayout& A, const TensorLayout& B, TensorLayout& C) const;
    size_t get_workspace_in_bytes(const TensorLayout& A, const TensorLayout& B, const TensorLayout& C);
    std::vector<AlgorithmInfo> get_all_algorithms_info(const TensorLayout& A, const TensorLayout& B,
                                                       const TensorLayout& C) const;
    void exec(const TensorND& A, const TensorND& B, const TensorND& C, Workspace workspace);
};
using MatrixMul = MatrixMulForward;

/// Scalars in the backend's memory, read when the call runs: [1], Float32 (Float64 beside Float64 data).
/// Each multiplies the param of its name.
struct ResidualMatrixMulExtras {
    TensorND alpha = {};
    TensorND beta = {};
};

/// dst = unary(binary2(binary1(activation(alpha·A·B + bias), beta·residual1), beta·residual2)).
/// bias, either residual and pre_activation may be absent.
class RONDO_API ResidualMatrixMulForward : public LayerOperator<param::ResidualMatrixMul> {
public:
    static constexpr size_t NR_INPUTS = 5;
    static constexpr size_t NR_OUTPUTS = 2;
    using LayerOperator::LayerOperator;

    void deduce_layout(const TensorLayout& A, const TensorLayout& B, const TensorLayout& bias,
                       const TensorLayout& residual1, const TensorLayout& residual2, TensorLayout& dst,
                       TensorLayout& pre_activation) const;
    size_t get_workspace_in_bytes(const TensorLayout& A, const TensorLayout& B, const TensorLayout& bias,
                                  const TensorLayout& residual1, const TensorLayout& residual2,
                                  const TensorLayout& dst, const TensorLayout& pre_activation,
                                  const ResidualMatrixMulExtras& extras = {});
    std::vector<AlgorithmInfo> get_all_algorithms_info(const TensorLayout& A, const TensorLayout& B,
                                                       const TensorLayout& bias,
                                                       const TensorLayout& residual1,
                                                       const TensorLayout& residual2, const TensorLayout& dst,
                                                       const TensorLayout& pre_activation,
                                                       const ResidualMatrixMulExtras& extras = {}) const;
    void exec(const TensorND& A, const TensorND& B, const TensorND& bias, const TensorND& residual1,
              const TensorND& residual2, const TensorND& dst, const TensorND& pre_activation,
              Workspace workspace, const ResidualMatrixMulExtras& extras = {});
};
using ResidualMatrixMul = ResidualMatrixMulForward;

}  // namespace rondo
