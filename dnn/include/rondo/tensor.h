#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>

#include "rondo/dtype.h"

namespace rondo {

using dt_byte = std::byte;

/// Extents, outermost first. ndim 0 means that the tensor is absent; a scalar is [1].
struct RONDO_API TensorShape {
    static constexpr size_t MAX_NDIM = 7;

    size_t shape[MAX_NDIM] = {};
    size_t ndim = 0;

    TensorShape() = default;
    TensorShape(std::initializer_list<size_t> extents);
    explicit TensorShape(std::span<const size_t> extents);

    size_t& operator[](size_t axis) { return shape[axis]; }
    size_t operator[](size_t axis) const { return shape[axis]; }

    /// 0 for an absent tensor. Throws if the product overflows.
    size_t total_nr_elems() const;
    bool is_empty() const;
    bool is_scalar() const { return ndim == 1 && shape[0] == 1; }
    bool eq_shape(const TensorShape& other) const;
    std::string to_string() const;
};

/// A shape with a dtype and signed strides, counted in elements.
struct RONDO_API TensorLayout : TensorShape {
    /// The bytes that a layout reaches, relative to its first element: [low_byte, high_byte).
    struct Span {
        ptrdiff_t low_byte = 0;
        ptrdiff_t high_byte = 0;
        size_t dist_byte() const { return static_cast<size_t>(high_byte - low_byte); }
    };

    ptrdiff_t stride[MAX_NDIM] = {};
    DType dtype;

    TensorLayout() = default;
    TensorLayout(const TensorShape& extents, DType type);
    TensorLayout(const TensorShape& extents, std::initializer_list<ptrdiff_t> strides, DType type);

    /// Makes the strides row-major and returns the element count.
    size_t init_contiguous_stride();
    /// Row-major with no gaps. The stride of an axis of extent 1 does not matter.
    bool is_contiguous() const;
    bool eq_layout(const TensorLayout& other) const;
    /// Throws if an offset overflows.
    Span span() const;

    /// Axis i of the result is axis `axes[i]` of this layout.
    TensorLayout dimshuffle(std::initializer_list<size_t> axes) const;
    /// Repeats missing leading axes and axes of extent 1 with stride 0.
    TensorLayout broadcast(const TensorShape& target) const;
    /// Only a contiguous layout can be reshaped.
    TensorLayout reshape(const TensorShape& target) const;
    std::string to_string() const;
};

/// A view of memory that the caller owns. The pointer addresses the element whose indices are all 0.
class RONDO_API TensorND {
public:
    TensorLayout layout;

    TensorND() = default;
    TensorND(void* data, const TensorLayout& described) : layout(described), m_data(data) {}

    void* raw_ptr() const { return m_data; }
    void reset_ptr(void* data) { m_data = data; }

    /// Throws unless T has the dtype's size and, if it is a built-in number, its kind.
    template <class T>
    T* ptr() const {
        check_element(sizeof(T), std::is_floating_point_v<T>, std::is_integral_v<T>);
        return static_cast<T*>(m_data);
    }

private:
    void check_element(size_t size, bool floating, bool integral) const;

    void* m_data = nullptr;
};

/// Scratch memory for one call. Its contents never matter, and it needs no alignment.
struct Workspace {
    dt_byte* raw_ptr = nullptr;
    size_t size = 0;
};

}  // namespace rondo
