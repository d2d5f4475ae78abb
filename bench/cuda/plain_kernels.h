// Peers that do one fixed thing to dense tensors, 16 bytes per thread. They read and write up to the next
// multiple of 16 bytes.
#pragma once

#include <cuda_runtime_api.h>

#include "rondo/tensor.h"

namespace rondo::bench {

void plain_copy(const TensorND& x, const TensorND& dst, cudaStream_t stream);
void plain_add(const TensorND& x, const TensorND& y, const TensorND& dst, cudaStream_t stream);
/// dst = GELU(dst + bias) + first + second, for rows of a multiple of 16 bytes.
void plain_residual_block(const TensorND& dst, const TensorND& bias, const TensorND& first,
                          const TensorND& second, cudaStream_t stream);

}  // namespace rondo::bench
