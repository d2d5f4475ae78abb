#pragma once

#include "cuda/mma.cuh"
#include "cuda/pair.cuh"

namespace rondo::cuda {

/// 16 bytes of depth from each of two neighbouring rows of weights. Zeros unless `inside`.
struct RowPair {
    uint4 row[2];

    /// The fragment of the first or the second 8 bytes.
    __device__ uint4 half(int which) const {
        return which == 0 ? weight_fragment({row[0].x, row[0].y}, {row[1].x, row[1].y})
                          : weight_fragment({row[0].z, row[0].w}, {row[1].z, row[1].w});
    }

    template <class Element>
    __device__ __forceinline__ static RowPair read(bool inside, const Element* first, int pitch) {
        return {{load_if(inside, first), load_if(inside, first + pitch)}};
    }

    /// Backward's depth runs down the matrix's columns, so each load brings one depth of both rows.
    template <class Element>
    __device__ __forceinline__ static RowPair read_transposed(bool inside, const Element* first, int pitch) {
        constexpr int kDepths = sizeof(uint4) / sizeof(Element);
        Pair<Element> pairs[kDepths] = {};
#pragma unroll
        for (int k = 0; k < kDepths; ++k) {
            if (inside) pairs[k] = *reinterpret_cast<const Pair<Element>*>(first + k * pitch);
        }
        const auto word = [&](int row, int index) {
            if constexpr (sizeof(Element) == 4) {
                return pairs[index].word[row];
            } else {
                return __byte_perm(pairs[2 * index].word[0], pairs[2 * index + 1].word[0],
                                   row == 0 ? 0x5410 : 0x7632);
            }
        };
        return {{{word(0, 0), word(0, 1), word(0, 2), word(0, 3)},
                 {word(1, 0), word(1, 1), word(1, 2), word(1, 3)}}};
    }
};

}  // namespace rondo::cuda
