// Packs of a type that is known at compile time. Reading and widening are separate steps, so that a kernel
// can have all its reads under way before it waits for the first.
#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#endif

#include <cstring>

#include "common/device/pack.h"

namespace rondo {

/// The type that arithmetic on T uses, where a backend's narrowest is `Least`.
template <class T, class Least = float>
using RealFor = std::conditional_t<sizeof(T) == sizeof(double), double, Least>;

/// The bits of `count` elements. Held as 16-bit members, nvcc would give each its own register, and wait for
/// a read just to split it.
template <class T, int count = kPack>
struct alignas(16) Words {
    static constexpr int kCount = count * sizeof(T) / sizeof(uint32_t);
    uint32_t word[kCount];

    RONDO_INLINE static Words of(const T (&elements)[count]) {
        Words words;
        std::memcpy(words.word, static_cast<const void*>(elements), sizeof(words));
        return words;
    }

    template <class Real>
    RONDO_INLINE static Words rounding(const Real* values) {
        T elements[count];
        RONDO_UNROLL
        for (int i = 0; i < count; ++i) elements[i] = convert<T>(values[i]);
        return of(elements);
    }

    /// `from` and `to` are aligned to 16 bytes.
    RONDO_INLINE static Words read(const T* from) {
#ifdef __CUDA_ARCH__
        return *reinterpret_cast<const Words*>(from);
#else
        return of(*reinterpret_cast<const T(*)[count]>(from));
#endif
    }

    RONDO_INLINE void write(T* to) const {
#ifdef __CUDA_ARCH__
        // Beside a path that stores the same values singly, nvcc would split a plain store as well.
        RONDO_UNROLL
        for (int i = 0; i < kCount; i += 4)
            asm volatile(
                "st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(reinterpret_cast<uint32_t*>(to) + i),
                "r"(word[i]), "r"(word[i + 1]), "r"(word[i + 2]), "r"(word[i + 3])
                : "memory");
#else
        std::memcpy(static_cast<void*>(to), word, sizeof(word));
#endif
    }

    RONDO_INLINE T operator[](int index) const {
        T element;
        std::memcpy(static_cast<void*>(&element),
                    reinterpret_cast<const std::byte*>(word) + index * sizeof(T), sizeof(T));
        return element;
    }

    template <class Real>
    RONDO_INLINE Real widened(int index) const {
#ifdef __CUDA_ARCH__
        if constexpr (std::is_same_v<T, __nv_bfloat16>)
            return __uint_as_float(index % 2 == 0 ? word[index / 2] << 16 : word[index / 2] & 0xFFFF0000);
#endif
        return convert<Real>((*this)[index]);
    }
};

/// Elements from `count` on are zero.
template <class T>
RONDO_INLINE Words<T> read_pack(const T* first, int64_t stride, int64_t count) {
    if (is_whole_pack(first, stride, count)) return Words<T>::read(first);
    T elements[kPack] = {};
    RONDO_UNROLL
    for (int i = 0; i < kPack; ++i) {
        if (i < count) elements[i] = first[i * stride];
    }
    return Words<T>::of(elements);
}

template <class T>
RONDO_INLINE void write_pack(const Words<T>& pack, T* first, int64_t stride, int64_t count) {
    if (is_whole_pack(first, stride, count)) return pack.write(first);
    RONDO_UNROLL
    for (int i = 0; i < kPack; ++i) {
        if (i < count) first[i * stride] = pack[i];
    }
}

}  // namespace rondo
