#pragma once

#include "common/elemwise/problem.h"
#include "common/matrix_mul/problem.h"
#include "cpu/context.h"

namespace rondo::cpu {

using ElemwiseAlgorithm = Algorithm<elemwise::Problem, elemwise::Tensors>;

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm(Context& context);
std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward(Context& context);
std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_matrix_mul(Context& context, Primitives& primitives);
std::unique_ptr<ElemwiseAlgorithm> make_vector_elemwise(Context& context);
/// Every mode, dtype and stride.
std::unique_ptr<ElemwiseAlgorithm> make_scalar_elemwise(Context& context);

}  // namespace rondo::cpu
