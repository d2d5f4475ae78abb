#include "common/layer/expect.h"

namespace rondo {

void expect_floats(std::string_view name, const TensorLayout& given) {
    constexpr size_t kMostElements = size_t{1} << 38;
    if (given.ndim == 0 || given.dtype.category() != DTypeCategory::FLOAT)
        fail("{}: expected a tensor of a float dtype, got {}", name, given.to_string());
    if (given.total_nr_elems() > kMostElements)
        fail("{}: expected at most {} elements, got {}", name, kMostElements, given.to_string());
    given.span();  // refuses strides that overflow
}

void expect_dtype(std::string_view name, DType given, DType dtype, DType other) {
    if (given == dtype || (other.valid() && given == other)) return;
    const std::string alternative = other.valid() && other != dtype ? text(" or {}", other.name()) : "";
    fail("{}: expected {}{}, got {}", name, dtype.name(), alternative, given.name());
}

void expect_like(std::string_view name, const TensorLayout& given, const TensorLayout& expected,
                 DType other) {
    if (!given.eq_shape(expected))
        fail("{}: expected shape {}, got {}", name, expected.TensorShape::to_string(),
             given.TensorShape::to_string());
    expect_dtype(name, given.dtype, expected.dtype, other);
    given.span();  // refuses strides that overflow
}

void expect_dense(std::string_view name, const TensorLayout& given, const TensorLayout& expected,
                  DType other) {
    expect_like(name, given, expected, other);
    if (!given.is_empty() && !given.is_contiguous())
        fail("{}: expected a contiguous tensor, got {}", name, given.to_string());
}

void expect_absent(std::string_view name, const TensorLayout& given, std::string_view because) {
    if (given.ndim != 0) fail("{}: expected none, since {}, got {}", name, because, given.to_string());
}

}  // namespace rondo
