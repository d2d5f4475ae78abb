// Packs of a type that is known at compile time. Reading and converting are separate steps, so that a kernel
// can have all its reads under way before it waits for the first.
#pragma once

#include "common/device/pack.h"

namespace rondo {

/// The type that arithmetic on T uses, where a backend's narrowest is `Least`.
template <class T, class Least = float>
using RealFor = std::conditional_t<sizeof(T) == sizeof(double), double, Least>;

/// Elements from `count` on are zero.
template <class T>
RONDO_INLINE Pack<T> read_pack(const T* first, int64_t stride, int64_t count) {
    if (is_whole_pack(first, stride, count)) return *reinterpret_cast<const Pack<T>*>(first);
    Pack<T> pack{};
    RONDO_UNROLL
    for (int i = 0; i < kPack; ++i) {
        if (i < count) pack.value[i] = first[i * stride];
    }
    return pack;
}

template <class T>
RONDO_INLINE void write_pack(const Pack<T>& pack, T* first, int64_t stride, int64_t count) {
    if (is_whole_pack(first, stride, count)) {
        *reinterpret_cast<Pack<T>*>(first) = pack;
        return;
    }
    RONDO_UNROLL
    for (int i = 0; i < kPack; ++i) {
        if (i < count) first[i * stride] = pack.value[i];
    }
}

template <class To, class From>
RONDO_INLINE Pack<To> convert_pack(const Pack<From>& pack) {
    Pack<To> converted;
    RONDO_UNROLL
    for (int i = 0; i < kPack; ++i) converted.value[i] = convert<To>(pack.value[i]);
    return converted;
}

}  // namespace rondo
