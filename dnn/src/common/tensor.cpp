#include "rondo/tensor.h"

#include <algorithm>
#include <bitset>

#include "common/fail.h"

namespace rondo {
namespace {

size_t checked_rank(size_t ndim) {
    if (ndim > TensorShape::MAX_NDIM)
        fail("a tensor has at most {} axes, got {}", TensorShape::MAX_NDIM, ndim);
    return ndim;
}

std::span<const size_t> extents_of(const TensorShape& shape) {
    return {shape.shape, checked_rank(shape.ndim)};
}

ptrdiff_t checked_product(auto left, auto right, const TensorShape& shape) {
    ptrdiff_t product = 0;
    if (__builtin_mul_overflow(left, right, &product)) fail("the size of {} overflows", shape.to_string());
    return product;
}

std::string listed(const auto* values, size_t count) {
    std::string result;
    for (size_t i = 0; i < count; ++i) result += (i == 0 ? "" : ", ") + std::to_string(values[i]);
    return "[" + result + "]";
}

}  // namespace

TensorShape::TensorShape(std::initializer_list<size_t> extents)
    : TensorShape(std::span(extents.begin(), extents.size())) {}

TensorShape::TensorShape(std::span<const size_t> extents) : ndim(checked_rank(extents.size())) {
    std::ranges::copy(extents, shape);
}

size_t TensorShape::total_nr_elems() const {
    if (is_empty()) return 0;
    ptrdiff_t count = 1;
    for (const size_t extent : extents_of(*this)) count = checked_product(count, extent, *this);
    return count;
}

bool TensorShape::is_empty() const { return ndim == 0 || std::ranges::contains(extents_of(*this), 0); }

bool TensorShape::eq_shape(const TensorShape& other) const {
    return std::ranges::equal(extents_of(*this), extents_of(other));
}

std::string TensorShape::to_string() const {
    return ndim == 0 ? "absent" : listed(shape, checked_rank(ndim));
}

TensorLayout::TensorLayout(const TensorShape& extents, DType type) : TensorShape(extents), dtype(type) {
    init_contiguous_stride();
}

TensorLayout::TensorLayout(const TensorShape& extents, std::initializer_list<ptrdiff_t> strides, DType type)
    : TensorShape(extents), dtype(type) {
    if (strides.size() != checked_rank(ndim)) fail("expected {} strides, got {}", ndim, strides.size());
    std::ranges::copy(strides, stride);
}

size_t TensorLayout::init_contiguous_stride() {
    ptrdiff_t next = 1;
    for (size_t axis = checked_rank(ndim); axis-- > 0;) {
        stride[axis] = next;
        next = checked_product(next, std::max<size_t>(shape[axis], 1), *this);
    }
    return total_nr_elems();
}

bool TensorLayout::is_contiguous() const { return !is_empty() && eq_layout(TensorLayout(*this, dtype)); }

bool TensorLayout::eq_layout(const TensorLayout& other) const {
    if (!eq_shape(other) || dtype != other.dtype) return false;
    for (size_t axis = 0; axis < ndim; ++axis) {
        if (shape[axis] > 1 && stride[axis] != other.stride[axis]) return false;
    }
    return true;
}

TensorLayout::Span TensorLayout::span() const {
    if (is_empty()) return {};
    Span reach{0, static_cast<ptrdiff_t>(dtype.size())};
    for (size_t axis = 0; axis < ndim; ++axis) {
        const ptrdiff_t step =
            checked_product(checked_product(stride[axis], shape[axis] - 1, *this), dtype.size(), *this);
        ptrdiff_t& end = step < 0 ? reach.low_byte : reach.high_byte;
        ptrdiff_t distance = 0;
        if (__builtin_add_overflow(end, step, &end) ||
            __builtin_sub_overflow(reach.high_byte, reach.low_byte, &distance)) {
            fail("the size of {} overflows", to_string());
        }
    }
    return reach;
}

TensorLayout TensorLayout::dimshuffle(std::initializer_list<size_t> axes) const {
    TensorLayout result = *this;
    std::bitset<MAX_NDIM> seen;
    for (const size_t axis : axes) {
        if (axes.size() != checked_rank(ndim) || axis >= ndim || seen[axis]) break;
        result.shape[seen.count()] = shape[axis];
        result.stride[seen.count()] = stride[axis];
        seen.set(axis);
    }
    if (seen.count() != ndim)
        fail("{} is no order of the axes of {}", listed(axes.begin(), axes.size()), to_string());
    return result;
}

TensorLayout TensorLayout::broadcast(const TensorShape& target) const {
    TensorLayout result(target, dtype);
    bool fits = ndim != 0 && ndim <= target.ndim;
    for (size_t axis = 0; fits && axis < target.ndim; ++axis) {
        const size_t added = target.ndim - ndim;
        const bool repeats = axis < added || shape[axis - added] == 1;
        fits = repeats || shape[axis - added] == target[axis];
        result.stride[axis] = repeats ? 0 : stride[axis - added];
    }
    if (!fits) fail("cannot broadcast {} to {}", to_string(), target.to_string());
    return result;
}

TensorLayout TensorLayout::reshape(const TensorShape& target) const {
    if (target.total_nr_elems() != total_nr_elems() || !(is_empty() || is_contiguous())) {
        fail("cannot reshape {} to {}", to_string(), target.to_string());
    }
    return {target, dtype};
}

std::string TensorLayout::to_string() const {
    if (ndim == 0) return "absent";
    return text("{} {} with strides {}", dtype.name(), TensorShape::to_string(),
                listed(stride, checked_rank(ndim)));
}

void TensorND::check_element(size_t size, bool floating, bool integral) const {
    const bool holds_floats = layout.dtype.category() == DTypeCategory::FLOAT;
    if (size != layout.dtype.size() || (holds_floats ? integral : floating)) {
        fail("ptr<T>() was given a type that does not hold {}", layout.dtype.name());
    }
}

}  // namespace rondo
