// Moving kPack neighbouring elements between a view of any float dtype and registers.
#pragma once

#include "common/device/view.h"

namespace rondo {

template <class T>
struct alignas(16) Pack {
    T value[kPack];
};

template <class T>
RONDO_INLINE bool is_whole_pack(const T* first, int64_t stride, int64_t count) {
    return count >= kPack && stride == 1 && reinterpret_cast<uintptr_t>(first) % alignof(Pack<T>) == 0;
}

/// Adds elements that are `spacing` apart, among the `count` from (step, row, column) on, to `sums`.
template <class Platform, class Real>
RONDO_INLINE void add_pack(Pack<Real>& sums, const View& view, int64_t step, int64_t row, int64_t column,
                           int64_t count, int64_t spacing = 1) {
    with_float_type<Platform>(view.dtype, [&]<class T>(std::type_identity<T>) {
        const T* first = &view.at<T>(step, row, column);
        Pack<T> pack{};
        if (is_whole_pack(first, view.column_stride * spacing, count)) {
            pack = *reinterpret_cast<const Pack<T>*>(first);
        } else {
            RONDO_UNROLL
            for (int i = 0; i < kPack; ++i) {
                if (i * spacing < count) pack.value[i] = first[i * spacing * view.column_stride];
            }
        }
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) sums.value[i] += convert<Real>(pack.value[i]);
    });
}

template <class Platform, class Real>
RONDO_INLINE void store_pack(const Pack<Real>& values, const View& view, int64_t step, int64_t row,
                             int64_t column, int64_t count, int64_t spacing = 1) {
    with_float_type<Platform>(view.dtype, [&]<class T>(std::type_identity<T>) {
        T* first = &view.at<T>(step, row, column);
        Pack<T> pack;
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) pack.value[i] = convert<T>(values.value[i]);
        if (is_whole_pack(first, view.column_stride * spacing, count)) {
            *reinterpret_cast<Pack<T>*>(first) = pack;
            return;
        }
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) {
            if (i * spacing < count) first[i * spacing * view.column_stride] = pack.value[i];
        }
    });
}

}  // namespace rondo
