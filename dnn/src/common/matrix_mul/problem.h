// What a backend's algorithms see of MatrixMul and ResidualMatrixMul. The first is the second with no
// epilogue.
#pragma once

#include "common/algorithm.h"
#include "common/device/primitives.h"
#include "rondo/param.h"

namespace rondo::matrix_mul {

constexpr int kResiduals = 2;

/// What happens to the product, apart from the tensors that take part.
struct Formula {
    using Unary = param::ResidualMatrixMulUnary;
    using Binary = param::ResidualMatrixMulBinary;

    Unary activation = Unary::IDENTITY;
    Binary binaries[kResiduals] = {};
    Unary unary = Unary::IDENTITY;
    double alpha = 1;
    double beta = 1;

    bool operator==(const Formula&) const = default;
};

/// k may be 0.
struct Problem {
    DType dtype = {};
    /// Float32 for a MatrixMul that widens; otherwise the dtype.
    DType result_dtype = {};
    int64_t m = 0, n = 0, k = 0;
    int64_t a_pitch = 0, b_pitch = 0;
    bool transpose_a = false;
    bool transpose_b = false;
    bool tf32 = false;
    /// False if the product is the result as it stands.
    bool has_epilogue = false;
    /// How many [m, n] tensors the epilogue reads and writes.
    int result_sized_tensors = 1;
    Formula formula = {};

    bool operator==(const Problem&) const = default;
    bool empty() const { return m == 0 || n == 0; }
};

/// Every column stride is 1. All but dst may be absent, and dst may be exactly a residual.
struct EpilogueTensors {
    /// [1, n], in the dtype or in real_dtype().
    View bias;
    View residuals[kResiduals];
    /// Scalars in real_dtype() that multiply the formula's.
    View alpha, beta;
    View dst, pre_activation;
};

struct Tensors {
    View a, b;
    EpilogueTensors epilogue;
};

using MatrixMulAlgorithm = Algorithm<Problem, Tensors>;

}  // namespace rondo::matrix_mul
