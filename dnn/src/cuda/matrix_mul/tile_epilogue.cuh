#pragma once

#include <cuda_pipeline_primitives.h>

#include "common/matrix_mul/epilogue.h"
#include "cuda/layer_platform.cuh"
#include "cuda/matrix_mul/ring.cuh"
#include "cuda/prefetch.cuh"

namespace rondo::cuda::fused {

/// A warp has 16 rows of a tile. In each eight columns, a lane has a pair from two of those rows.
template <TileShape shape>
using Sums = float[shape.columns * kBox / 2];

/// Turns four lanes' pairs from four packs into a whole pack each.
template <class T>
__device__ Words<T> transpose_in_quad(Words<T> words) {
#pragma unroll
    for (int bit = 1; bit <= 2; bit *= 2) {
        const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
        for (int low = 0; low < 4; ++low) {
            if ((low & bit) != 0) continue;
            const uint32_t received =
                __shfl_xor_sync(kWholeWarp, upper ? words.word[low] : words.word[low + bit], bit);
            words.word[low] = upper ? received : words.word[low];
            words.word[low + bit] = upper ? words.word[low + bit] : received;
        }
    }
    return words;
}

/// Finishes a warp's rows of a tile, a box of columns at a time, where the products left them. A "pack" of
/// sums is a lane's four pairs from 32 columns of one row. The residuals pass through shared memory into the
/// same order.
template <class T, TileShape shape, bool whole_packs>
class TileEpilogue {
    /// Two rows in each of a box's two halves.
    using Packs = Pack<float>[2][2];
    static constexpr int kHalfBox = kBox / 2;

public:
    using Steps = matrix_mul::Epilogue<LayerPlatform, T, float, whole_packs>;

    /// Draws the first box of a tile's bias and residuals into the cache.
    __device__ static void warm_cache(const Job& job, Tile<shape> tile) {
        const int row = tile.row + member() / 2;
        const int column = tile.column + member() % 2 * kHalfBox;
        if (row >= job.a.extent || column >= job.b.extent) return;
        for (const View& view : job.tensors.residuals) {
            if (view) prefetch(Steps::address(view, row, column));
        }
        const View& bias = job.tensors.bias;
        if (bias && member() < 2)
            prefetch(bias.data + column * (bias.dtype == DTypeEnum::Float32 ? sizeof(float) : sizeof(T)));
    }

    /// Starts the reads that can be under way during the products.
    __device__ TileEpilogue(const Job& job, const Steps& steps, int crew, Tile<shape> tile)
        : m_job(job),
          m_steps(steps),
          m_crew(crew),
          m_row(tile.row + member() / kWarpSize * 16),
          m_column(tile.column) {
        fetch_residuals(0);
        const View& bias = job.tensors.bias;
        const int column = min(tile.column + member(), job.b.extent - 1);
        if (!bias || member() >= shape.columns * kBox) return;
        m_bias = bias.dtype == DTypeEnum::Float32 ? bias.at<uint32_t>(0, 0, column)
                                                  : bias.at<uint16_t>(0, 0, column);
    }

    __device__ void run(const Sums<shape>& sums) const {
        share_bias();
#pragma unroll
        for (int box = 0; box < shape.columns; ++box) {
            Packs halves;
            start(sums, box, halves);
            auto& packs = reinterpret_cast<Pack<float>(&)[4]>(halves);
            if (m_job.tensors.pre_activation) write(halves, m_job.tensors.pre_activation, box);
            m_steps.activate(packs);
            __pipeline_wait_prior(0);
            __syncwarp();
            m_steps.join_residuals(
                packs, [&](int which, int pack) { return residual_pack(which, pack / 2, pack % 2); });
            __syncwarp();
            if (box + 1 < shape.columns) fetch_residuals(box + 1);
            m_steps.apply_unary(packs);
            write(halves, m_job.tensors.dst, box);
        }
    }

private:
    __device__ static int member() { return (threadIdx.x - kWarpgroup) % shape.crew_threads(); }
    __device__ bool is_inside(int row, int column) const {
        return row < m_job.a.extent && column < m_job.b.extent;
    }

    /// Swizzled against bank conflicts.
    __device__ static uint4& slot(int which, int row, int pack) {
        return Shared<shape>::get()
            .residuals[(threadIdx.x - kWarpgroup) / kWarpSize][which][row][pack ^ row % 8];
    }

    /// The crew has finished with the last tile's bias, since all of it waited for this turn.
    __device__ void share_bias() const {
        const bool wide = m_job.tensors.bias.dtype == DTypeEnum::Float32;
        if (member() < shape.columns * kBox)
            Shared<shape>::get().biases[m_crew][member()] =
                wide ? __uint_as_float(m_bias) : Words<T, 2>{{m_bias}}.template widened<float>(0);
        __barrier_sync_count(kBiasBarrier + m_crew, shape.crew_threads());
    }

    /// Gives the pre-activation.
    __device__ void start(const Sums<shape>& sums, int box, Packs& halves) const {
        const auto* const biases =
            reinterpret_cast<const float2*>(Shared<shape>::get().biases[m_crew]) + lane_index() % 4;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            Pack<float> bias;
#pragma unroll
            for (int i = 0; i < kPack; ++i) {
                const int eight = (box * kBox + half * kHalfBox) / 8 + i / 2;
                const float2 pair = biases[4 * eight];
                bias.value[i] = i % 2 == 0 ? pair.x : pair.y;
                halves[half][0].value[i] = sums[4 * eight + i % 2];
                halves[half][1].value[i] = sums[4 * eight + i % 2 + 2];
            }
            m_steps.add_bias(halves[half], bias);
        }
    }

    __device__ void fetch_residuals(int box) const {
        const int column = m_column + box * kBox + lane_index() % 8 * kPack;
#pragma unroll
        for (int which = 0; which < matrix_mul::kResiduals; ++which) {
            const View& view = m_job.tensors.residuals[which];
            if (!view) continue;
#pragma unroll
            for (int first = 0; first < 16; first += 4) {
                const int row = m_row + first + lane_index() / 8;
                uint4& to = slot(which, first + lane_index() / 8, lane_index() % 8);
                if constexpr (whole_packs) {
                    copy_if(is_inside(row, column), to, Steps::address(view, row, column));
                } else if (is_inside(row, column)) {
                    reinterpret_cast<Words<T>&>(to) = m_steps.read(view, row, column);
                }
            }
        }
        __pipeline_commit();
    }

    /// The hint brings the next box into the cache as well.
    __device__ static void copy_if(bool wanted, uint4& to, const void* from) {
        asm volatile(
            "{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global.L2::256B [%0], [%1], 16; }" ::
                "r"(static_cast<uint32_t>(__cvta_generic_to_shared(&to))),
            "l"(from), "r"(int{wanted})
            : "memory");
    }

    __device__ static Words<T> residual_pack(int which, int half, int lower) {
        const uint4& row = slot(which, 8 * lower + lane_index() % 8, 4 * half + lane_index() / 8);
        Words<T> words;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words.word[0]), "=r"(words.word[1]), "=r"(words.word[2]), "=r"(words.word[3])
                     : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(&row)))
                     : "memory");
        return words;
    }

    __device__ void write(const Packs& halves, const View& view, int box) const {
        Words<T> whole[2][2];
#pragma unroll
        for (int pack = 0; pack < 4; ++pack)
            whole[pack / 2][pack % 2] =
                transpose_in_quad(Words<T>::rounding(halves[pack / 2][pack % 2].value));
#pragma unroll
        for (int lower = 0; lower < 2; ++lower) {
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const int row = m_row + 8 * lower + lane_index() / 4;
                const int column = m_column + box * kBox + half * kHalfBox + lane_index() % 4 * kPack;
                if (is_inside(row, column)) m_steps.write(whole[half][lower], view, row, column);
            }
        }
    }

    const Job& m_job;
    const Steps& m_steps;
    int m_crew;
    /// Of the warp's first sum.
    int m_row, m_column;
    /// The bits of one column's bias, not yet waited for.
    uint32_t m_bias = 0;
};

}  // namespace rondo::cuda::fused
