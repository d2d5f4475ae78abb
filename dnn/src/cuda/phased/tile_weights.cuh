#pragma once

#include "cuda/phased/slab.cuh"

namespace rondo::cuda::phased {

/// A thread's part of its block's tile. No other thread touches it, wherever it lies.
template <Format format, int kInRegisters, bool streams>
class TileWeights {
public:
    __device__ __forceinline__ TileWeights(const Tiling& tiling, int shared_offset, std::byte* streamed,
                                           const auto& reader)
        : m_tiling(tiling),
          m_shared(in_shared<uint4>(shared_offset)),
          m_streamed(reinterpret_cast<uint4*>(streamed)) {
        fill_memory(reader);
#pragma unroll
        for (int slab = 0; slab < kInRegisters; ++slab) m_registers[slab] = reader.convert(reader.read(slab));
    }

    /// `operand` is the thread's staged operand for the first slab, which matters only if it `has_row`. Calls
    /// alternate `descends`, so that each streams first the slabs that are the likeliest to be in L2 still.
    __device__ __forceinline__ void multiply(TileSums& sums, const uint4* operand, bool has_row,
                                             bool descends) const {
        // A scheduler's two warps go in opposite orders, so that shared memory is never idle.
#pragma unroll 1
        for (int half = 0; half < 2; ++half) {
            if (half == (threadIdx.x < kRoleThreads / 2)) {
                multiply_shared(sums, operand, has_row);
            } else {
                multiply_registers(sums, operand);
                if constexpr (streams) multiply_streamed(sums, operand, descends);
            }
        }
    }

private:
    static constexpr int kOperandStride = kSlabOperandBytes / sizeof(uint4);

    __device__ uint4* part_of(uint4* slabs, unsigned slab) const {
        return slabs + (slab * kSlabFragments * kRoleThreads + threadIdx.x);
    }

    __device__ __forceinline__ void fill_memory(const auto& reader) const {
        constexpr int kAtOnce = 256 / sizeof(reader.read(0));
#pragma unroll 1
        for (int first = m_tiling.slabs_in_registers; first < m_tiling.slabs; first += kAtOnce) {
            decltype(reader.read(0)) raws[kAtOnce];
#pragma unroll
            for (int i = 0; i < kAtOnce; ++i) raws[i] = reader.read(first + i);
#pragma unroll
            for (int i = 0; i < kAtOnce; ++i) {
                const int place = first + i - m_tiling.slabs_in_registers;
                const int beyond = place - m_tiling.slabs_in_shared;
                if (beyond >= m_tiling.streamed_slabs()) break;
                reader.convert(raws[i]).store(beyond < 0 ? part_of(m_shared, place)
                                                         : part_of(m_streamed, beyond));
            }
        }
    }

    __device__ __forceinline__ void multiply_registers(TileSums& sums, const uint4* operand) const {
        if (m_tiling.slabs_in_registers == 0) return;
#pragma unroll
        for (int slab = 0; slab < kInRegisters; ++slab)
            m_registers[slab].template multiply<format>(sums, operand[slab * kOperandStride]);
    }

    __device__ __forceinline__ void multiply_shared(TileSums& sums, const uint4* operand,
                                                    bool has_row) const {
        if (m_tiling.slabs_in_shared == 0) return;
        const auto read = [](const uint4* from) { return *from; };
        const uint4* weights = part_of(m_shared, 0);
        operand += m_tiling.slabs_in_registers * kOperandStride;
        const uint4* const last = operand + (m_tiling.slabs_in_shared - 1) * kOperandStride;
        Slab slab = Slab::load(weights, read);
        uint4 by = *operand, next = by;
        // Each fragment is loaded as soon as its register is free.
#pragma unroll 1
        while (operand != last) {
            operand += kOperandStride;
            if (has_row) next = *operand;
            slab.multiply<format>(sums, by);
            slab = Slab::load(weights += kSlabBytes / sizeof(uint4), read);
            by = next;
        }
        slab.multiply<format>(sums, by);
    }

    __device__ __forceinline__ void multiply_streamed(TileSums& sums, const uint4* operand,
                                                      bool descends) const {
        const int count = m_tiling.streamed_slabs();

        if (count == 0) return;
        const auto slab_at = [&](int turn) { return descends ? count - 1 - turn : turn; };
        const auto fetch = [&](int turn) {
            return Slab::load(part_of(m_streamed, slab_at(turn)),
                              [](const uint4* from) { return __ldcg(from); });
        };
        Slab buffers[2] = {fetch(0), fetch(min(1, count - 1))};
#pragma unroll 1
        for (int turn = 0; turn < count; turn += 2) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                if (turn + i == count) break;
                buffers[i].template multiply<format>(
                    sums, operand[(m_tiling.slabs - count + slab_at(turn + i)) * kOperandStride]);
                if (turn + i + 2 < count) buffers[i] = fetch(turn + i + 2);
            }
        }
    }

    const Tiling& m_tiling;
    uint4* m_shared;
    uint4* m_streamed;

    Slab m_registers[kInRegisters];
};

}  // namespace rondo::cuda::phased
