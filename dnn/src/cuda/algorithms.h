// The CUDA backend's recurrent algorithms.
#pragma once

#include <memory>

#include "common/recurrent/problem.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// One launch per chunk of time, with weight_hh in registers.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_resident(const Context& context, Primitives& primitives);
/// The same without tensor cores, for a few rows of a small layer.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_narrow(const Context& context, Primitives& primitives);
/// The same with a block for each row, for the smallest layers.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_solo(const Context& context, Primitives& primitives);
/// One launch for a small layer's products and cells, or for those of a whole one-way stack.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_compact(const Context& context, Primitives& primitives);
/// One launch per chunk of time, as wgmma products with the cell as their epilogue. Meant for wide batches.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_tiled(const Context& context, Primitives& primitives);
/// One launch per chunk of time for any cell, with as much of the weights on chip as fits.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_phased(const Context& context, Primitives& primitives);
/// One launch per forward step, for both products and the cell. Meant for sequences of a step or two.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_fused_step(const Context& context,
                                                               Primitives& primitives);
/// A cuBLASLt product and a fused gate kernel at every step. Runs every problem.
std::unique_ptr<recurrent::RecurrentAlgorithm> make_stepwise(const Context& context, Primitives& primitives);

}  // namespace rondo::cuda
