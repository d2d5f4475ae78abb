#pragma once

#include "cuda/mma.cuh"

namespace rondo::cuda::thin {

/// A thread's 16 bytes of depth from each of a few neighbouring columns of a matrix whose rows are depths.
template <class Element, int columns>
class Gathered {
public:
    static constexpr int kDepths = sizeof(uint4) / sizeof(Element);

    /// Zeros from row `end` on.
    __device__ __forceinline__ void load(const Element* first_column, int pitch, int depth, int end) {
        const Element* next = first_column + int64_t{depth} * pitch;
#pragma unroll
        for (int row = 0; row < kDepths; ++row, next += pitch) {
            m_rows[row] = {};
            if (depth + row < end) m_rows[row] = *reinterpret_cast<const Row*>(next);
        }
    }

    __device__ __forceinline__ uint4 column(int index) const {
        return {word(index, 0), word(index, 1), word(index, 2), word(index, 3)};
    }

private:
    static constexpr int kRowBytes = columns * sizeof(Element);
    struct alignas(kRowBytes < 16 ? kRowBytes : 16) Row {
        unsigned word[kRowBytes / 4];
    };

    __device__ __forceinline__ unsigned word(int column, int index) const {
        if constexpr (sizeof(Element) == 4) {
            return m_rows[index].word[column];
        } else {
            constexpr unsigned kLowHalves = 0x5410, kHighHalves = 0x7632;
            return __byte_perm(m_rows[2 * index].word[column / 2], m_rows[2 * index + 1].word[column / 2],
                               column % 2 == 0 ? kLowHalves : kHighHalves);
        }
    }

    Row m_rows[kDepths];
};

}  // namespace rondo::cuda::thin
