#pragma once

#include <cub/block/block_reduce.cuh>

#include "cuda/mma.cuh"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

constexpr int kPackThreads = 512;
constexpr int kChunks = kSlabDepth / kChunkDepth;

/// One slab of one tile's weights.
template <Format format, bool bounded>
class SlabPacker {
    using Element = ElementOf<format>;
    /// Only a Float32 operand passes through registers, which leaves just pairs of depths together.
    static constexpr bool kPermutes = sizeof(Element) == 4 && !bounded;

public:
    __device__ explicit SlabPacker(const Job& job)
        : m_job(job),
          m_variant(job.tiling.variant),
          m_lane(job.lanes[blockIdx.y]),
          m_tile(blockIdx.x / job.tiling.slabs()),
          m_slab(blockIdx.x % job.tiling.slabs()),
          m_of_input(m_slab < job.tiling.input_slabs()) {}

    __device__ void run() const {
        std::byte* const slab =
            m_lane.slabs + (int64_t{m_tile} * m_job.tiling.slabs() + m_slab) * m_variant.slab_bytes(format);
        if constexpr (sizeof(Element) == 4) {
            pack_scaled(slab);
        } else {
#pragma unroll 2
            for (unsigned index = threadIdx.x; index < chunks(); index += kPackThreads) {
                const Chunk chunk = read(index);
                reinterpret_cast<uint4*>(slab)[chunk.place] = chunk.values[0];
            }
        }
        if (m_slab == 0 && !m_variant.backward && threadIdx.x < m_variant.sum_columns()) pack_bias();
    }

private:
    /// wgmma gives a thread two neighbours out of every eight columns or depths. This is the order that makes
    /// those a run of neighbours.
    template <int run>
    __device__ static int natural(unsigned position) {
        const unsigned within = position % (4 * run);
        return position - within + within % 8 / 2 * run + within / 8 * 2 + within % 2;
    }

    /// Eight depths of one column, and their place in a part.
    struct Chunk {
        uint4 values[kChunkDepth * sizeof(Element) / sizeof(uint4)] = {};
        int place = 0;
    };

    __device__ unsigned chunks() const { return m_variant.columns() * kChunks; }

    /// Neighbouring threads read neighbouring weights.
    __device__ __forceinline__ Chunk read(unsigned index) const {
        const bool backward = m_variant.backward;
        const View& weights =
            m_lane.sweep.weights[m_of_input ? recurrent::kInputWeight : recurrent::kRecurrentWeight];
        const int depths = m_of_input ? m_job.tiling.input_depth : m_job.tiling.state_depth;
        const int first_depth = (m_of_input ? m_slab : m_slab - m_job.tiling.input_slabs()) * kSlabDepth;
        const unsigned columns = m_variant.columns();
        const int column = backward ? index % columns : index / kChunks;
        const int position = (backward ? index / columns : index % kChunks) * kChunkDepth;
        const int plane = column / m_variant.units;
        const int unit =
            m_tile * m_variant.units + natural<run_length(format)>(column - plane * m_variant.units);
        constexpr int kTogether = kPermutes ? 2 : sizeof(uint4) / sizeof(Element);
        struct alignas(kTogether * sizeof(Element)) Run {
            Element value[kTogether];
        };
        Chunk chunk{.place = static_cast<int>(position / kChunkDepth * columns + column)};
#pragma unroll
        for (int k = 0; k < kChunkDepth; k += kTogether) {
            const int depth = first_depth + (kPermutes ? natural<8>(position + k) : position + k);
            if (index >= chunks() || unit >= m_job.plane || depth >= depths) continue;
            Run& run = reinterpret_cast<Run*>(chunk.values)[k / kTogether];
            if (!backward) run = reinterpret_cast<const Run&>(weights.at<Element>(plane, unit, depth));
#pragma unroll
            for (int i = 0; backward && i < kTogether; ++i)
                run.value[i] = weights.at<Element>(0, depth + i, unit);
        }
        return chunk;
    }

    /// Stands for all sizes in a range of 2^12, so that slabs seldom differ in scale. The usual weights have
    /// the range from 2^-9 to 8, and the least range keeps the scaled biases finite.
    __device__ static float coarse(float largest) {
        constexpr int kMantissaBits = 23, kRange = 12, kLeastTop = 127 + 2 - 3 * kRange;
        const int above = max((__float_as_int(largest) >> kMantissaBits) - kLeastTop, 0);
        return __int_as_float(min(kLeastTop + round_up(above, kRange), 254) << kMantissaBits);
    }

    __device__ void pack_scaled(std::byte* slab) const {
        constexpr int kOwn = (bounded ? kMostColumns : kMostScaledColumns) * kChunks / kPackThreads;
        using Reduce = cub::BlockReduce<float, kPackThreads>;
        __shared__ typename Reduce::TempStorage room;
        __shared__ float largest;
        Chunk own[kOwn];
#pragma unroll
        for (int which = 0; which < kOwn; ++which) own[which] = read(threadIdx.x + which * kPackThreads);
        float of_thread = 0;
#pragma unroll
        for (const Chunk& chunk : own) of_thread = fmaxf(of_thread, largest_of<2>(chunk.values));
        const float of_block = Reduce(room).Reduce(of_thread, ::cuda::maximum<>{});
        if (threadIdx.x == 0) largest = of_block;
        __syncthreads();

        const Scale scale(bounded ? coarse(largest) : largest);
#pragma unroll
        for (int which = 0; which < kOwn; ++which) {
            if (threadIdx.x + which * kPackThreads >= chunks()) break;
            const SplitQuad first(own[which].values[0], scale.up), second(own[which].values[1], scale.up);
#pragma unroll
            for (int part = 0; part < parts_of(format); ++part) {
                reinterpret_cast<uint4*>(slab + part * m_variant.part_bytes())[own[which].place] = {
                    first.part[part].x, first.part[part].y, second.part[part].x, second.part[part].y};
            }
        }
        if (threadIdx.x == 0)
            *reinterpret_cast<Scale*>(slab + parts_of(format) * m_variant.part_bytes()) = scale;
    }

    __device__ void pack_bias() const {
        const int plane = threadIdx.x / m_variant.units;
        const int unit = m_tile * m_variant.units + threadIdx.x % m_variant.units;
        const auto bias = [&](recurrent::WeightKind kind, bool adds, int gate) {
            const View& vector = m_lane.sweep.weights[kind];
            return vector && adds && unit < m_job.plane
                       ? static_cast<float>(vector.at<Element>(gate, 0, unit))
                       : 0.0F;
        };
        const bool extra = plane == m_job.gates;
        const bool set_apart = plane + 1 == m_job.gates && m_variant.sum_columns() > m_variant.columns();
        m_lane.biases[m_tile * m_variant.sum_columns() + threadIdx.x] =
            bias(recurrent::kInputBias, !extra, plane) +
            bias(recurrent::kRecurrentBias, !set_apart, extra ? plane - 1 : plane);
    }

    const Job& m_job;
    Variant m_variant;
    const Lane& m_lane;
    int m_tile, m_slab;
    bool m_of_input;
};

}  // namespace rondo::cuda::tiled
