// The CUDA backend's algorithms for the operators that are not recurrent.
#pragma once

#include "common/elemwise/problem.h"
#include "common/layer_norm/problem.h"
#include "common/matrix_mul/problem.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// What the cost models assume of the GPU. Only ratios between algorithms matter.
constexpr double kBytesPerMicrosecond = 3.9e6;
constexpr double kCyclesPerMicrosecond = 1700;
constexpr double kLaunchMicroseconds = 2;

enum class RowPlacement : uint8_t {
    /// Some lanes, some warps or a cluster keep a row in registers, and so read it once.
    ON_CHIP,
    /// Independent blocks take pieces of a row, once for its sums and again for the result. Takes any width.
    SPLIT,
};

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm(const Context& context, RowPlacement placement);
std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward(const Context& context,
                                                                        RowPlacement placement);

/// cuBLASLt, then one pass for the epilogue if there is one. Runs every problem.
std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_cublas_lt_product(const Context& context,
                                                                       Primitives& primitives);
/// One Hopper kernel for the product and the epilogue, for 16-bit types.
std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_fused_product(const Context& context);

std::unique_ptr<Algorithm<elemwise::Problem, elemwise::Tensors>> make_elemwise(const Context& context);

}  // namespace rondo::cuda
