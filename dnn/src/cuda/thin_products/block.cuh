#pragma once

#include "cuda/mma.cuh"
#include "cuda/thin_products/job.h"

namespace rondo::cuda::thin {

/// Where a block's warps leave their sums for each other.
__device__ inline float* shared_partials() {
    __shared__ __align__(16) float partials[kWarps * kThreads];
    return partials;
}

/// A block's tile of a product. The columns of b take the place of weight rows, and the result's rows that of
/// batch rows. A line outside the matrices repeats their last; its results are dropped.
template <Format format>
struct Block {
    using Element = ElementOf<format>;
    static constexpr int kPanelDepth = kPanelBytes / sizeof(Element);

    const Matmul& product;
    int m, n, k, first_row, first_column;

    __device__ __forceinline__ Block(const Matmul& given, unsigned index, Tile tile)
        : product(given),
          m(given.m),
          n(given.n),
          k(given.k),
          first_row(index / ceil_div(n, tile.columns) * tile.rows),
          first_column(index % ceil_div(n, tile.columns) * tile.columns) {}

    __device__ static int warp() { return threadIdx.x / kWarpSize; }
    __device__ static int own_depth() { return fragment_quarter() * kPanelDepth / 4; }
    __device__ static const Element* at(const View& matrix, int row, int column) {
        return reinterpret_cast<const Element*>(matrix.data) + row * matrix.row_stride + column;
    }
};

}  // namespace rondo::cuda::thin
