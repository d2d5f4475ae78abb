#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "common/portable.h"
#include "rondo/dtype.h"

namespace rondo {

/// Internal buffers pad their rows to this many elements, which is 16 bytes or more in every float type.
constexpr int kPack = 8;

RONDO_INLINE constexpr int64_t padded(int64_t width) { return round_up(width, kPack); }

struct Extent {
    int64_t steps = 1, rows = 1, columns = 1;

    bool operator==(const Extent&) const = default;
    int64_t elements() const { return steps * rows * columns; }
};

/// Elements indexed by (step, row, column), with strides in elements. A null view is an absent tensor.
struct View {
    std::byte* data = nullptr;
    int64_t step_stride = 0;
    int64_t row_stride = 0;
    int64_t column_stride = 1;
    DTypeEnum dtype = DTypeEnum::Invalid;

    static View dense(void* data, DType type, int64_t rows, int64_t pitch) {
        return {static_cast<std::byte*>(data), rows * pitch, pitch, 1, type.enumv()};
    }

    RONDO_INLINE explicit operator bool() const { return data != nullptr; }

    RONDO_INLINE int64_t offset(int64_t step, int64_t row, int64_t column) const {
        return step * step_stride + row * row_stride + column * column_stride;
    }

    template <class T>
    RONDO_INLINE T& at(int64_t step, int64_t row, int64_t column) const {
        return reinterpret_cast<T*>(data)[offset(step, row, column)];
    }

    /// The view whose origin is this element. An absent view stays absent.
    View from(int64_t step, int64_t row = 0, int64_t column = 0) const {
        View moved = *this;
        if (data != nullptr)
            moved.data += offset(step, row, column) * static_cast<int64_t>(DType(dtype).size());
        return moved;
    }

    /// The first `steps` steps, last first.
    View reversed(int64_t steps) const {
        View flipped = from(steps - 1);
        flipped.step_stride = -step_stride;
        return flipped;
    }

    /// Whether every row starts on a multiple of `elements` elements in memory, and has no gaps.
    bool rows_aligned_to(int elements) const {
        return column_stride == 1 && step_stride % elements == 0 && row_stride % elements == 0 &&
               reinterpret_cast<uintptr_t>(data) % DType(dtype).size(elements) == 0;
    }
};

/// Calls `action(std::type_identity<T>)` with the platform's type for a float dtype.
RONDO_HOST_OR_DEVICE_CALLER
template <class Platform, class Action>
RONDO_INLINE auto with_float_type(DTypeEnum dtype, Action action) {
    switch (dtype) {
        case DTypeEnum::Float16: return action(std::type_identity<typename Platform::Half>{});
        case DTypeEnum::BFloat16: return action(std::type_identity<typename Platform::BFloat16>{});
        case DTypeEnum::Float32: return action(std::type_identity<float>{});
        default: return action(std::type_identity<double>{});
    }
}

/// 16-bit types convert through float on every platform.
template <class To, class From>
RONDO_INLINE To convert(From value) {
    if constexpr (sizeof(To) == 2 || sizeof(From) == 2) {
        return static_cast<To>(static_cast<float>(value));
    } else {
        return static_cast<To>(value);
    }
}

/// Reads an element of any float dtype. An absent view reads as zero.
template <class Platform, class Real>
RONDO_INLINE Real load(const View& view, int64_t row, int64_t column) {
    if (!view) return 0;
    return with_float_type<Platform>(view.dtype, [&]<class T>(std::type_identity<T>) {
        return convert<Real>(view.at<T>(0, row, column));
    });
}

/// Writes an element of any float dtype. An absent view drops it.
template <class Platform, class Real>
RONDO_INLINE void store(const View& view, int64_t row, int64_t column, Real value) {
    if (!view) return;
    with_float_type<Platform>(
        view.dtype, [&]<class T>(std::type_identity<T>) { view.at<T>(0, row, column) = convert<T>(value); });
}

}  // namespace rondo
