#pragma once

#include "common/layer_checker.h"

namespace rondo::test {

/// A ResidualMatrixMul call.
struct ProductCase {
    param::ResidualMatrixMul param;
    NamedArguments arguments;

    /// A, B and dst alone. Row strides are multiples of `pitch_multiple`.
    ProductCase(size_t m, size_t n, size_t k, DType dtype, Random& random,
                param::ResidualMatrixMul settings = {}, size_t pitch_multiple = 1);
    /// Also draws the formula, the transposes, the optional tensors, alignment and aliasing.
    static ProductCase drawn(size_t m, size_t n, size_t k, DType dtype, Random& random,
                             size_t pitch_multiple);

    CallMaker call() const { return residual_matrix_mul_call(param); }
    /// The formula in Float64, written without the library.
    NamedValues expected() const;
    void check(LayerChecker& checker) const;
};

}  // namespace rondo::test
