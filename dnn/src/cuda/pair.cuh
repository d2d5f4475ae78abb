#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda {

/// Two neighbouring units in memory, as raw words.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
    static constexpr int kWords = sizeof(T) / 2;
    unsigned word[kWords];

    __device__ static Pair of(float first, float second) {
        if constexpr (std::is_same_v<T, __half>) {
            const __half2 both = __floats2half2_rn(first, second);
            return {{reinterpret_cast<const unsigned&>(both)}};
        } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
            const __nv_bfloat162 both = __floats2bfloat162_rn(first, second);
            return {{reinterpret_cast<const unsigned&>(both)}};
        } else {
            return {{__float_as_uint(first), __float_as_uint(second)}};
        }
    }

    /// The bits that keep the first `count` units of a pair under operator&.
    __device__ static Pair keeping(int count) {
        const unsigned first = count > 0 ? ~0U : 0, second = count > 1 ? ~0U : 0;
        if constexpr (kWords == 1) {
            return {{first >> 16 | second << 16}};
        } else {
            return {{first, second}};
        }
    }

    __device__ Pair operator&(Pair mask) const {
#pragma unroll
        for (int i = 0; i < kWords; ++i) mask.word[i] &= word[i];
        return mask;
    }

    __device__ float operator[](int which) const {
        if constexpr (std::is_same_v<T, __half>) {
            const auto& both = reinterpret_cast<const __half2&>(word[0]);
            return which == 0 ? __low2float(both) : __high2float(both);
        } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
            return __uint_as_float(which == 0 ? word[0] << 16 : word[0] & 0xFFFF0000);
        } else {
            return __uint_as_float(word[which]);
        }
    }
};

template <class Element>
__device__ Pair<Element>& pair_at(std::byte* row, int column) {
    return *reinterpret_cast<Pair<Element>*>(row + static_cast<unsigned>(column * sizeof(Element)));
}

}  // namespace rondo::cuda
