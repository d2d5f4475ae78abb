// The order of a block's tiles, and the ring of stages between its producer and its crews.
#pragma once

#include "cuda/matrix_mul/fused.h"
#include "cuda/ring.cuh"

namespace rondo::cuda::fused {

/// Each crew has a barrier for its turn and one for its bias.
enum NamedBarrier : uint8_t { kProducerBarrier = 1, kTurnBarrier, kBiasBarrier = kTurnBarrier + kCrews };

/// A block's `index`-th tile. Tiles run down bands of a few rows, so that those in work share A and B in the
/// cache.
template <TileShape shape>
struct Tile {
    int row = 0, column = 0;

    __device__ static int count(const Job& job) {
        return ceil_div(job.tile_rows * job.tile_columns - static_cast<int>(blockIdx.x), gridDim.x);
    }

    __device__ Tile(const Job& job, int index) {
        constexpr unsigned kBandRows = 8;
        const unsigned tile = blockIdx.x + index * gridDim.x;
        const unsigned band_start = tile / (kBandRows * job.tile_columns) * kBandRows;
        const unsigned band_rows = min(kBandRows, job.tile_rows - band_start);
        const unsigned within = tile - band_start * job.tile_columns;
        row = (band_start + within % band_rows) * shape.rows * kBox;
        column = within / band_rows * shape.columns * kBox;
    }
};

/// A warp's 16 rows of one box of a residual, in 16-byte packs.
using ResidualChunk = uint4[16][kBox / kPack];

template <TileShape shape>
struct Shared {
    static constexpr int kWarps = kCrews * shape.crew_threads() / kWarpSize;
    using Residuals = ResidualChunk[kWarps][matrix_mul::kResiduals];
    using Biases = float[kCrews][shape.columns * kBox];
    static constexpr int kStageBytes = shape.boxes() * kBoxBytes + 2 * sizeof(uint64_t);
    static constexpr int kStages = (kSharedBytes - sizeof(Residuals) - sizeof(Biases)) / kStageBytes;

    /// A's boxes, then B's.
    std::byte boxes[kStages][shape.boxes()][kBoxBytes];
    Residuals residuals;
    Biases biases;
    uint64_t full[kStages], empty[kStages];

    /// The swizzle counts from a multiple of 1024.
    __device__ static Shared& get() {
        extern __shared__ __align__(1024) std::byte fused_memory[];
        return *reinterpret_cast<Shared*>(fused_memory);
    }
};

}  // namespace rondo::cuda::fused
