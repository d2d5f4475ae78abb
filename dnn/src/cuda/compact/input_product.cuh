#pragma once

#include "cuda/compact/input_ring.cuh"
#include "cuda/compact/panel_product.cuh"

namespace rondo::cuda::compact {

/// A warp's share of the input's weights, which each thread keeps in shared memory for itself. Backward's are
/// those of the layer above.
template <class Seat>
class InputProduct {
    static constexpr Format kFormat = Seat::kFormat;
    static constexpr int kTiles = Seat::kTiles;
    static constexpr int kHalfBytes = kWarpSize * kMessageBytes;

public:
    /// By the group's tile and then the weights' tile.
    using Results = Sums[kGroupTiles][kTiles];

    __device__ __forceinline__ explicit InputProduct(const Seat& seat)
        : m_panels(seat.input_panels()),
          m_column_bytes(Layout::column_bytes(m_panels)),
          m_inputs(
              shared_address(seat.layout.ring_offset +
                             (fragment_line() / 2 * kQuarterColumns + fragment_line() % 2) * m_column_bytes +
                             fragment_quarter() * kMessageBytes)),
          m_weights(shared_address(seat.layout.weights_offset(m_panels) + lane_index() * kMessageBytes +
                                   threadIdx.x / kWarpSize * m_panels * kTiles * 2 * kHalfBytes)) {
        // The loads of a batch are in flight together.
        constexpr int kBatch = kTiles > 1 ? 2 : 4;
        const recurrent::Sweep& owner = seat.job.sweeps[seat.sweep_index - (Seat::kBackward && m_panels > 0)];
        const int pitch = static_cast<int>(padded(owner.input_width));
#pragma unroll 1
        for (int first = 0; first < m_panels; first += kBatch) {
            RowPair pairs[kBatch * kTiles];
#pragma unroll
            for (int index = 0; index < kBatch * kTiles; ++index) {
                pairs[index] = seat.weights(owner.weights[recurrent::kInputWeight], pitch, index % kTiles,
                                            min(first + index / kTiles, m_panels - 1));
            }
#pragma unroll
            for (int index = 0; index < 2 * kBatch * kTiles; ++index) {
                if (first + index / 2 / kTiles < m_panels)
                    half(2 * first * kTiles + index) =
                        PanelWeights<kFormat>::of(pairs[index / 2]).half[index % 2];
            }
        }
    }

    __device__ __forceinline__ void multiply(int group, Results& results) const {
        // A lone tile needs second sums to cover mma's latency.
        constexpr bool kTwoChains = kTiles == 1 && kFormat != Format::FLOAT32;
        Sums second[kGroupTiles];
        const int inputs = m_inputs + slot_offset(group, m_column_bytes);
#pragma unroll(kTiles > 1 ? 1 : 2)
        for (int panel = 0; panel < m_panels; ++panel) {
            const auto operand = [&](int column) {
                return PanelOperand<kFormat>(
                    shared_at<uint4>(inputs + column * m_column_bytes + panel * kPanelRowBytes));
            };
            const PanelOperand<kFormat> operands[] = {operand(0), operand(2)};
#pragma unroll
            for (int tile = 0; tile < kTiles; ++tile) {
                const int first = 2 * (panel * kTiles + tile);
                const PanelWeights<kFormat> weights{{half(first), half(first + 1)}};
#pragma unroll
                for (int which = 0; which < kGroupTiles; ++which) {
                    Sums& sums = results[which][tile];
                    operands[which].add_product(sums, kTwoChains ? second[which] : sums, weights);
                }
            }
        }
#pragma unroll
        for (int which = 0; kTwoChains && which < kGroupTiles; ++which) results[which][0].add(second[which]);
    }

private:
    __device__ uint4& half(int index) const { return shared_at<uint4>(m_weights + index * kHalfBytes); }

    int m_panels, m_column_bytes, m_inputs, m_weights;
};

/// Calls begin(group, its input's products) before each group, and take(projected) for each step, where
/// projected(row, tile) is the step's share of those. A barrier follows each step.
template <class Seat>
__device__ __forceinline__ void for_each_step(int steps, const InputProduct<Seat>& product,
                                              Chain<Seat>& chain, auto begin, auto take) {
    constexpr int kTileSteps = 2 / Seat::kRows;
    chain.wait_for_start();
#pragma unroll 1
    for (int group = 0, step = 0;; ++group) {
        typename InputProduct<Seat>::Results results;
        chain.wait_for_inputs(group);
        product.multiply(group, results);
        begin(group, results);
        chain.wait_for_room(group);
#pragma unroll 1
        for (int tile = 0; tile < kGroupTiles; ++tile) {
#pragma unroll
            for (int index = 0; index < kTileSteps; ++index) {
                take([&](int row, int gate) { return results[0][gate].row[index + row]; });
                __syncthreads();
                if (++step == steps) return;
            }
            // Registers cannot be indexed, and this keeps one copy of a tile's code.
#pragma unroll
            for (int gate = 0; gate < Seat::kTiles; ++gate) results[0][gate] = results[1][gate];
        }
    }
}

}  // namespace rondo::cuda::compact
