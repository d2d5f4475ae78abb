#pragma once

#include "common/recurrent/problem.h"
#include "cpu/context.h"

namespace rondo::cpu {

/// RNN, GRU and LSTM: packed weights, and the cell in the product's epilogue.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_fused(Context& context, Primitives& primitives);
/// Null if the fused kernels cover the model's cell and dtype.
const char* why_not_fused(const recurrent::Model& model);

/// Every cell, option and dtype: at each step, plain products and scalar kernels.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_stepwise(Context& context, Primitives& primitives);

}  // namespace rondo::cpu
