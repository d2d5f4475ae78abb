#pragma once

#include "cuda/resident/channel.cuh"
#include "cuda/resident/fragments.cuh"

namespace rondo::cuda::resident {

/// The block's slice of weight_hh as a matrix. One axis is the block's gates, (gate, unit); the other is h.
/// Forward sums over h, and backward, which is given the transpose, over the gates.
template <class Element, bool backward>
class BlockWeights {
public:
    __device__ explicit BlockWeights(const Job& job)
        : m_job(job),
          m_data(&sweep_of(job).weights[recurrent::kRecurrentWeight].template at<Element>(0, 0, 0)) {}

    /// 16 bytes along the depth; zeros outside the matrix.
    __device__ __forceinline__ uint4 read(int row, int depth) const {
        const int state = backward ? row : depth;
        const int gate = m_job.team.per_block_pairs.divide((backward ? depth : row) / 2);
        const int unit = (backward ? depth : row) + (block_rank() - gate) * m_job.team.units;
        const int plane = m_job.plane;
        if (gate >= m_job.gates || unit >= plane || state >= plane) return {};
        return __ldg(reinterpret_cast<const uint4*>(
            m_data + ((gate * plane + (backward ? state : unit)) * plane + (backward ? unit : state))));
    }

private:
    const Job& m_job;
    const Element* m_data;
};

template <Format format, bool backward, int rows, int depth>
class ProductWarp {
    using Element = ElementOf<format>;
    using Weights = Fragments<format, rows, depth>;

public:
    __device__ __forceinline__ explicit ProductWarp(const Job& job)
        : m_job(job),
          m_team(job.team),
          m_channel(job),
          m_depth_warp(threadIdx.x / kWarpSize / m_team.row_warps),
          m_first_row((threadIdx.x / kWarpSize - m_depth_warp * m_team.row_warps) * Weights::kRows) {}

    __device__ __forceinline__ void run() const {
        const BlockWeights<Element, backward> block(m_job);
        const Weights weights([&](int row, int at) {
            return block.read(m_first_row + row, m_depth_warp * Weights::kDepth + at);
        });
        // Lanes past the tile's rows repeat its first; their results are dropped.
        const int batch_row = fragment_line() < m_team.tile_rows ? fragment_line() : 0;
        const int line = m_team.operand.offset + batch_row * m_team.operand.pitch +
                         m_depth_warp * Weights::kDepth * sizeof(Element);
        const int steps = sweep_of(m_job).steps;
        for (int step = 0; step < steps; ++step) {
#pragma unroll 1
            for (int tile = 0; tile < m_team.tiles; ++tile) {
                const int operand = line + m_team.operand.start(tile, step);
                backward ? scatter(weights, operand, tile, step) : gather(weights, operand, tile, step);
            }
#pragma unroll 1
            for (int tile = 0; backward && m_team.exchange == Exchange::MAILBOX && tile < m_team.tiles;
                 ++tile)
                m_channel.fetch(tile, step);
        }
    }

private:
    static constexpr int kPairsPerFragment = kFragmentSize / 2;

    __device__ bool has_rows() const { return fragment_quarter() < m_team.row_pairs(); }
    __device__ int first_pair() const { return m_first_row / 2 + fragment_line(); }
    __device__ int partials_line(int source) const {
        return (source * m_team.row_pairs() + fragment_quarter()) * m_team.partials.pitch;
    }

    __device__ __forceinline__ void gather(const Weights& weights, int operand, int tile, int step) const {
        const int mine = m_team.partials.offset + m_team.partials.start(tile, 0) +
                         partials_line(m_depth_warp) + first_pair() * kMessageBytes;
        m_channel.fetch(tile, step);
        m_channel.receive(tile, step, threadIdx.x == 0);
        weights.multiply(operand, [&](int first, const Sums* sums) {
#pragma unroll
            for (int row = 0; row < Weights::kBatch; ++row) {
                if (has_rows())
                    shared_at<uint4>(mine + (first + row) * kPairsPerFragment * kMessageBytes) =
                        sums[row].message();
            }
        });
        Handoff::local(m_team, tile).give();
    }

    __device__ __forceinline__ void scatter(const Weights& weights, int operand, int tile, int step) const {
        const int line = partials_line(block_rank() * m_team.depth_warps + m_depth_warp);
        const int pairs_per_block = m_team.units / 2;
        Handoff::local(m_team, tile).take();
        weights.multiply(operand, [&](int first, const Sums* sums) {
            m_channel.send(tile, step, [&](auto send) {
#pragma unroll
                for (int row = 0; row < Weights::kBatch; ++row) {
                    const int pair = first_pair() + (first + row) * kPairsPerFragment;
                    const int owner = m_team.per_block_pairs.divide(pair);
                    if (has_rows() && owner < m_team.blocks)
                        send(owner, line + (pair - owner * pairs_per_block) * kMessageBytes,
                             sums[row].message());
                }
            });
        });
        m_channel.finish_sending(tile);
    }

    const Job& m_job;
    const Team& m_team;
    Channel<backward> m_channel;
    int m_depth_warp, m_first_row;
};

}  // namespace rondo::cuda::resident
