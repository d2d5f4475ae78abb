#pragma once

#include "cuda/layer_norm/columns.cuh"

namespace rondo::cuda::row_norm {

/// The largest block that leaves each thread the registers for so many arrays over its columns.
template <class T>
constexpr int most_threads(int arrays, int elements) {
    const int registers = (arrays * (elements + kEdges) + 48) * sizeof(RealFor<T>) / sizeof(float);
    return registers <= 128 ? kMostThreads : registers <= 168 ? 384 : 256;
}

/// The instantiation of `Kernel` for so many elements per thread; null if there is none.
template <template <class, int, Form> class Kernel, size_t index = 0>
const void* find_kernel(DType dtype, int elements, Form form) {
    constexpr int kElements = kElementCounts[index];
    if constexpr (index + 1 < std::size(kElementCounts)) {
        if (elements != kElements) return find_kernel<Kernel, index + 1>(dtype, elements, form);
    }
    return with_float_type<Platform>(dtype.enumv(), [&]<class T>(std::type_identity<T>) -> const void* {
        if constexpr (sizeof(T) == sizeof(double) && kElements > 16) {
            return nullptr;
        } else {
            if constexpr (sizeof(T) < sizeof(double)) {
                if (form == Form::PLAIN) return Kernel<T, kElements, Form::PLAIN>::address();
                if (form == Form::LINKED) return Kernel<T, kElements, Form::LINKED>::address();
            }
            return Kernel<T, kElements, Form::GENERAL>::address();
        }
    });
}

}  // namespace rondo::cuda::row_norm
