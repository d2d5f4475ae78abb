#pragma once

#include "cuda/resident/block_weights.cuh"
#include "cuda/resident/fragments.cuh"
#include "cuda/resident/mailbox.cuh"
#include "cuda/resident/signals.cuh"

namespace rondo::cuda::resident {

template <Format format, Route route, WarpShape shape, int architecture>
class ProductWarp {
    using Element = ElementOf<format>;
    using Weights = Fragments<format, route.operand_bytes(format), shape,
                              register_fragments(shape.fragments(format), route, architecture)>;
    static constexpr int kPairsPerFragment = kFragmentSize / 2;

public:
    __device__ __forceinline__ explicit ProductWarp(const Job& job)
        : m_job(job),
          m_team(job.team),
          m_depth_warp(threadIdx.x / kWarpSize / m_team.row_warps),
          m_first_row((threadIdx.x / kWarpSize - m_depth_warp * m_team.row_warps) * Weights::kRows),
          m_operand(m_depth_warp * Weights::kPanels * kPanelBytes + threadIdx.x % kWarpSize * kMessageBytes),
          m_weights(
              [&](int row, int depth) {
                  return BlockWeights<Element, route>{job}.read(m_first_row + row,
                                                                m_depth_warp * Weights::kDepth + depth);
              },
              shared_address(m_team.weights_offset)) {}

    __device__ __forceinline__ void run() const {
        if constexpr (!route.scatters()) {
            gather();
        } else if constexpr (route.polls()) {
            scatter_by_mailbox();
        } else {
            scatter();
        }
    }

private:
    __device__ bool has_rows() const { return fragment_quarter() < m_team.row_pairs(); }
    /// The pair of weight rows behind this thread's results from one fragment.
    __device__ int pair_of(int fragment) const {
        return m_first_row / 2 + fragment * kPairsPerFragment + fragment_line();
    }

    __device__ __forceinline__ void for_each_turn(auto take) const {
        const int steps = sweep_of(m_job).steps;
#pragma unroll 1
        for (Turn turn{0, 0}; turn.step < steps;
             turn = turn.tile + 1 < m_team.tiles ? Turn{turn.step, turn.tile + 1} : Turn{turn.step + 1, 0})
            take(turn);
    }

    /// Waits for the turn's operand and multiplies by it.
    __device__ __forceinline__ void multiply(Turn turn, auto deliver) const {
        if constexpr (route.polls() && !route.scatters()) {
            // The block's own cells signal too: their partial sums may then be overwritten, and polling
            // earlier is vain.
            const Mailbox mailbox(m_job, turn, m_operand);
            const int written =
                ceil_div(m_team.depth * route.operand_bytes(format) - fragment_quarter() * kMessageBytes,
                         kPanelRowBytes);
            const int panels =
                settled(fragment_line() < m_team.tile_rows ? written - m_depth_warp * Weights::kPanels : 0);
            operand_signal<route>(m_team, turn).take(threadIdx.x == 0);
            m_weights.multiply(
                [&](auto& messages, int first) {
                    mailbox.collect(messages, first * kPanelBytes, kPanelBytes, panels - first);
                },
                deliver);
        } else {
            // Lanes past the tile's rows repeat its first, which costs no bandwidth.
            const int repeat = fragment_line() < m_team.tile_rows ? 0 : fragment_line() * kPanelRowBytes;
            const int operand =
                settled(shared_address(kBarrierBytes) + m_operand - repeat + turn.operand(m_team));
            operand_signal<route>(m_team, turn).take(threadIdx.x == 0);
            m_weights.multiply(
                [&]<int count>(uint4(&messages)[count], int first) {
#pragma unroll
                    for (int i = 0; i < count; ++i)
                        messages[i] = shared_at<uint4>(operand + (first + i) * kPanelBytes);
                },
                deliver);
        }
    }

    /// The partial sums stay in the block. A fragment with no place for its results has address 0.
    __device__ __forceinline__ void gather() const {
        const int planes = route.backward() ? 1 : m_job.gates;
        int places[shape.rows];
#pragma unroll
        for (int fragment = 0; fragment < shape.rows; ++fragment) {
            const int pair =
                route.backward() ? pair_of(fragment) : m_team.per_gate.quotient(pair_of(fragment));
            const int value = m_depth_warp * planes + pair_of(fragment) - pair * planes;
            const int offset = fragment_quarter() * m_team.row_pair_pitch + pair * m_team.pair_pitch +
                               value * sizeof(float2);
            places[fragment] = settled(
                has_rows() && 2 * pair < m_team.units ? shared_address(m_team.partials_offset + offset) : 0);
        }
        for_each_turn([&](Turn turn) {
            const int first_row = settled(turn.partials<route>(m_team));
            const int second_row = settled(first_row + m_team.row_pitch);
            const auto signal = partials_signal<route>(m_team, turn);
            multiply(turn, [&](int, const Sums* sums) {
#pragma unroll
                for (int fragment = 0; fragment < shape.rows; ++fragment) {
                    if (places[fragment] == 0) continue;
                    shared_at<float2>(places[fragment] + first_row) = sums[fragment].row[0];
                    shared_at<float2>(places[fragment] + second_row) = sums[fragment].row[1];
                }
            });
            signal.give();
        });
    }

    __device__ __forceinline__ void scatter() const {
        const int source = block_rank() * m_team.depth_warps + m_depth_warp;
        int owners[shape.rows], places[shape.rows];
#pragma unroll
        for (int fragment = 0; fragment < shape.rows; ++fragment) {
            const int owner = m_team.per_block_pairs.quotient(pair_of(fragment));
            const int message = (fragment_quarter() - owner) * (m_team.units / 2) + pair_of(fragment);
            owners[fragment] = settled(has_rows() && owner < m_team.blocks ? owner : -1);
            places[fragment] =
                settled(shared_address(m_team.partials_offset + source * source_bytes(m_team.thread_rows) +
                                       message * kMessageBytes));
        }
        for_each_turn([&](Turn turn) {
            const int copy = settled(turn.partials<route>(m_team));
            const auto signal = partials_signal<route>(m_team, turn);
            multiply(turn, [&](int, const Sums* sums) {
#pragma unroll
                for (int fragment = 0; fragment < shape.rows; ++fragment) {
                    if (owners[fragment] >= 0)
                        signal.send(owners[fragment], places[fragment] + copy, sums[fragment].bits());
                }
            });
            signal.give();
        });
    }

    /// The slot has a line per sender and pair of batch rows, with a message for each pair of the team's
    /// units.
    __device__ __forceinline__ void scatter_by_mailbox() const {
        const int pairs = m_team.blocks * m_team.units / 2;
        const int line =
            (block_rank() * m_team.depth_warps + m_depth_warp) * m_team.row_pairs() + fragment_quarter();
        const int fragments = has_rows() ? ceil_div(pairs - pair_of(0), kPairsPerFragment) : 0;
        for_each_turn([&](Turn turn) {
            const Mailbox mailbox(m_job, turn, (line * pairs + pair_of(0)) * kMessageBytes);
            multiply(turn, [&](int first, const Sums* sums) {
#pragma unroll
                for (int i = 0; i < Weights::kBatch; ++i) {
                    if (first + i < fragments)
                        mailbox.post((first + i) * kPairsPerFragment * kMessageBytes, sums[i].bits());
                }
            });
            if (turn.tile + 1 < m_team.tiles) return;
#pragma unroll 1
            for (turn.tile = 0; turn.tile < m_team.tiles; ++turn.tile) sum_mailbox(turn, pairs);
        });
    }

    /// Each thread adds every `sources`-th sender's message for one pair of the block's units and rows.
    __device__ __forceinline__ void sum_mailbox(Turn turn, int pairs) const {
        const int block_pairs = m_team.units / 2;
        const int line = m_team.per_block_pairs.quotient(threadIdx.x);
        const int pair = threadIdx.x - line * block_pairs;
        const int lines = m_team.blocks * m_team.depth_warps * m_team.row_pairs();
        const int stride = m_team.sources * m_team.row_pairs();
        const Mailbox mailbox(m_job, turn,
                              (line * pairs + block_rank() * block_pairs + pair) * kMessageBytes);
        const int mine = line < stride ? ceil_div(lines - line, stride) : 0;
        float4 sum{};
#pragma unroll 1
        for (int first = 0; first * stride < lines; first += kMessagesInFlight) {
            uint4 messages[kMessagesInFlight];
            mailbox.collect(messages, first * stride * pairs * kMessageBytes, stride * pairs * kMessageBytes,
                            mine - first);
#pragma unroll
            for (const uint4& message : messages) {
                sum = {sum.x + __uint_as_float(message.x), sum.y + __uint_as_float(message.y),
                       sum.z + __uint_as_float(message.z), sum.w + __uint_as_float(message.w)};
            }
        }
        const int source = line / m_team.row_pairs();
        const int message = (line - source * m_team.row_pairs()) * block_pairs + pair;
        if (line < stride)
            shared_at<float4>(shared_address(m_team.partials_offset + turn.partials<route>(m_team) +
                                             source * source_bytes(m_team.thread_rows) +
                                             message * kMessageBytes)) = sum;
        partials_signal<route>(m_team, turn).give();
    }

    const Job& m_job;
    const Team& m_team;
    int m_depth_warp, m_first_row;
    /// The offset of the thread's first message in an operand.
    int m_operand;
    Weights m_weights;
};

}  // namespace rondo::cuda::resident
