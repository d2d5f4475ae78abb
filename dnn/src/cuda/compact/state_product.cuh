#pragma once

#include "cuda/compact/panel_product.cuh"
#include "cuda/compact/seat.cuh"

namespace rondo::cuda::compact {

/// A warp's share of weight_hh, and the operand that the block's warps write for each other. One barrier a
/// step keeps every warp within a step of the others, so two copies of the operand do. Plain loads and
/// stores of it send nvcc 13.0 into an endless loop.
template <class Seat>
class StateProduct {
    using Values = typename Seat::Values;
    static constexpr Format kFormat = Seat::kFormat;
    static constexpr int kPanels = Seat::kOperandPanels, kTiles = Seat::kTiles;
    /// Independent sums for each tile, to cover mma's latency.
    static constexpr int kChains = kTiles > 1 || kFormat == Format::FLOAT32 ? 1 : (kPanels > 2 ? 4 : 2);
    static constexpr int kCopyBytes = kPanels * kPanelBytes;
    static constexpr bool kFillsRegisters = kTiles * kPanels > 6;

public:
    __device__ __forceinline__ explicit StateProduct(const Seat& seat)
        : m_read(settled(shared_address(kBarrierBytes + kCopyBytes + lane_index() * kMessageBytes))),
          m_write(settled(shared_address(
              kBarrierBytes + operand_offset(2 * fragment_quarter(), seat.unit / 2 * sizeof(Values))))) {
#pragma unroll
        for (int index = 0; index < kPanels * kTiles; ++index) {
            m_weights[index / kTiles][index % kTiles] =
                PanelWeights<kFormat>::of(seat.weights(seat.sweep.weights[recurrent::kRecurrentWeight],
                                                       seat.job.plane, index % kTiles, index / kTiles));
        }
    }

    /// Forward has one plane, and backward one for each gate.
    __device__ __forceinline__ void write(int row, int plane, Values values) const {
        const int place = m_write + plane * Seat::kShape.panels * kPanelBytes + row * kPanelRowBytes;
        if constexpr (Values::kWords == 1) {
            asm volatile("st.shared.b32 [%0], %1;" ::"r"(place), "r"(values.word[0]) : "memory");
        } else {
            asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(place), "r"(values.word[0]),
                         "r"(values.word[1])
                         : "memory");
        }
    }

    /// Makes what was written the operand. A barrier must follow.
    __device__ __forceinline__ void swap() {
        m_read = settled(m_read - m_distance);
        m_write += m_distance;
        m_distance = -m_distance;
    }

    __device__ __forceinline__ void multiply(Sums (&results)[kTiles]) const {
        // An address's top bit is 0, but the assembler cannot tell, and so keeps no low parts between steps.
        const unsigned kept_bits = kTf32Bits | (kFillsRegisters ? static_cast<unsigned>(m_read) >> 31 : 0);
        Sums sums[kTiles][kChains];
#pragma unroll
        for (int panel = 0; panel < kPanels; ++panel) {
            const PanelOperand<kFormat> operand(read(panel));
#pragma unroll
            for (int tile = 0; tile < kTiles; ++tile) {
                operand.add_product(sums[tile][2 * panel % kChains], sums[tile][(2 * panel + 1) % kChains],
                                    m_weights[panel][tile], kept_bits);
            }
        }
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
#pragma unroll
            for (int chain = kChains - 1; chain > 0; --chain)
                sums[tile][chain & (chain - 1)].add(sums[tile][chain]);
            results[tile] = sums[tile][0];
        }
    }

private:
    __device__ __forceinline__ uint4 read(int panel) const {
        uint4 bits;
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                     : "r"(m_read + panel * kPanelBytes)
                     : "memory");
        return bits;
    }

    int m_read, m_write, m_distance = kCopyBytes;
    PanelWeights<kFormat> m_weights[kPanels][kTiles];
};

}  // namespace rondo::cuda::compact
