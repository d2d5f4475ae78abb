#pragma once

#include <span>

#include "api.h"
#include "rondo/tensor.h"

namespace rondo::ort {

using Extents = std::span<const int64_t>;

/// Not valid for a type that Rondo lacks.
DType dtype_of(ONNXTensorElementDataType type);

/// A view of a node's dense input or output, which may be absent. Unlike a TensorND it may have any rank.
struct Tensor {
    Tensor() = default;
    explicit Tensor(const OrtValue* value);

    explicit operator bool() const { return dtype != DType{}; }
    size_t bytes() const;
    /// The elements from `first` on in another shape, or absent if this tensor is.
    TensorND as(const TensorShape& extents, size_t first = 0) const;
    /// Throws if it is present with another shape.
    void expect(const char* name, std::initializer_list<size_t> extents) const;

    DType dtype;
    Extents shape;
    std::byte* data = nullptr;
};

size_t element_count(Extents extents);

std::string shape_text(const auto& extents) {
    std::string all;
    for (const auto extent : extents) all += text(all.empty() ? "" : ", ", extent);
    return "[" + all + "]";
}

}  // namespace rondo::ort
