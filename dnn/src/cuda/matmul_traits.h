// What the kernels for bulk products ask about a product.
#pragma once

#include "common/device/primitives.h"
#include "cuda/cell_plan.h"

namespace rondo::cuda {

/// For any dtype but Float64.
inline Format format_of(const Matmul& product) {
    if (product.a.dtype == DTypeEnum::Float32) return product.tf32 ? Format::TF32 : Format::FLOAT32;
    return product.a.dtype == DTypeEnum::Float16 ? Format::FLOAT16 : Format::BFLOAT16;
}

/// Whether every row starts on 16 bytes.
inline bool is_aligned(View matrix) {
    matrix.step_stride = 0;
    return matrix.rows_aligned_to(static_cast<int>(16 / DType(matrix.dtype).size()));
}

}  // namespace rondo::cuda
