// Checks of one argument's layout. Each refusal names it, what was expected and what came.
#pragma once

#include "common/device/primitives.h"
#include "common/fail.h"

namespace rondo {

inline bool present(const TensorND& tensor) { return tensor.layout.ndim != 0; }

/// Present, of a float dtype, and small enough that no byte count overflows.
void expect_floats(std::string_view name, const TensorLayout& given);
/// `other` is a second dtype that will do.
void expect_dtype(std::string_view name, DType given, DType dtype, DType other = {});
/// The shape and dtype of `expected`, with any strides.
void expect_like(std::string_view name, const TensorLayout& given, const TensorLayout& expected,
                 DType other = {});
/// As expect_like(), and contiguous.
void expect_dense(std::string_view name, const TensorLayout& given, const TensorLayout& expected,
                  DType other = {});
void expect_absent(std::string_view name, const TensorLayout& given, std::string_view because);

/// The tensor as a matrix; absent if it has no elements.
inline View matrix_view(const TensorND& tensor, int64_t row_stride) {
    if (tensor.layout.is_empty()) return {};
    return {static_cast<std::byte*>(tensor.raw_ptr()), 0, row_stride, 1, tensor.layout.dtype.enumv()};
}

}  // namespace rondo
