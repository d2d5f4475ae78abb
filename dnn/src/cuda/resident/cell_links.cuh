#pragma once

#include "cuda/resident/cell_seat.cuh"
#include "cuda/resident/mailbox.cuh"
#include "cuda/resident/signals.cuh"

namespace rondo::cuda::resident {

/// A cell thread's two links to the product warps: it sends operands and receives partial sums.
template <class Config>
class CellLinks {
    using Element = typename Config::Operand;
    using Values = Pair<Element>;
    static constexpr Route kRoute = Config::kRoute;
    static constexpr int kRows = Config::kRows;

public:
    /// The values of a unit that go into the product, and that come out of it.
    static constexpr int kOperands = kRoute.backward() ? Config::Cell::kShape.gates : 1;
    static constexpr int kProducts = kRoute.backward() ? 1 : Config::Cell::kShape.gates;
    using Operands = Values[kRows][kOperands];
    using Products = float2[kRows][kProducts];

    __device__ __forceinline__ CellLinks(const Job& job, const Seat<kRows>& seat)
        : m_job(job), m_team(job.team), m_seat(seat) {
        const int gathered = seat.tile_row / 2 * m_team.row_pair_pitch +
                             seat.tile_row % 2 * m_team.row_pitch + seat.block_unit / 2 * m_team.pair_pitch;
        m_partials = settled(
            shared_address(m_team.partials_offset + (kRoute.scatters() ? seat.member * kRows * sizeof(float2)
                                                                       : (seat.in_tile(0) ? gathered : 0))));
        const int first_depth =
            kRoute.scatters() ? seat.block_unit : seat.unit - (kSendsMessages ? 2 * message_position() : 0);
#pragma unroll
        for (int plane = 0; plane < kOperands; ++plane) {
            const int offset = operand_offset(
                seat.tile_row, (plane * (m_team.depth / kOperands) + first_depth) * sizeof(Element));
            m_operands[plane] =
                settled(kSendsMessages && kRoute.polls() ? offset : shared_address(kBarrierBytes + offset));
        }
    }

    /// Waits for the turn's partial sums and adds them up in a fixed order.
    __device__ __forceinline__ void receive(Turn turn, Products& sums) const {
        const int partials = settled(m_partials + turn.partials<kRoute>(m_team));
        const auto signal = partials_signal<kRoute>(m_team, turn);
        // The branch comes before the wait, and each count of sources is one burst of loads after it.
        const auto receive_from = [&]<int sources>() {
            signal.take(m_seat.member == 0);
            add_partials<sources>(partials, sums);
        };
        if (most_sources(kRoute) > 8 && m_team.sources > 8) {
            receive_from.template operator()<most_sources(kRoute)>();
        } else if (m_team.sources > 4) {
            receive_from.template operator()<8>();
        } else if (m_team.sources > 2) {
            receive_from.template operator()<4>();
        } else if (m_team.sources > 1) {
            receive_from.template operator()<2>();
        } else {
            receive_from.template operator()<1>();
        }
    }

    /// Returns a function that makes its argument the turn's operand. Its addresses are ready by then.
    __device__ __forceinline__ auto sender(Turn turn) const {
        return [this, signal = operand_signal<kRoute>(m_team, turn), copy = settled(turn.operand(m_team)),
                mailbox = Mailbox(m_job, turn, 0)](const Operands& values) {
#pragma unroll
            for (int index = 0; index < kRows * kOperands; ++index) {
                const int row = index / kOperands, plane = index % kOperands;
                const int place = m_operands[plane] + row * kPanelRowBytes;
                if constexpr (!kSendsMessages) {
                    if (m_seat.in_tile(row)) shared_at<Values>(place + copy) = values[row][plane];
                } else if constexpr (kRoute.polls()) {
                    const uint4 message = whole_message(values[row][plane]);
                    if (m_seat.in_tile(row) && message_position() == plane % kMessageLanes)
                        mailbox.post(place, message);
                } else {
                    const uint4 message = whole_message(values[row][plane]);
                    if (m_seat.in_tile(row)) broadcast(signal, place + copy, message);
                }
            }
            signal.give();
        };
    }

private:
    static constexpr bool kSendsMessages = !kRoute.scatters() && kRoute.exchange != Exchange::LOCAL;
    static constexpr int kLanesPerPair = Seat<kRows>::kLanesPerPair;
    /// The lanes whose values make up one message.
    static constexpr int kMessageLanes = kMessageBytes / sizeof(Values);

    __device__ static int message_position() { return threadIdx.x / kLanesPerPair % kMessageLanes; }

    __device__ __forceinline__ static uint4 whole_message(Values mine) {
        const auto word = [&](int index) {
            const int lane = threadIdx.x % kLanesPerPair + kLanesPerPair * (index / Values::kWords);
            return __shfl_sync(kWholeWarp, mine.word[index % Values::kWords], lane,
                               kLanesPerPair * kMessageLanes);
        };
        return {word(0), word(1), word(2), word(3)};
    }

    /// The lanes that hold one message share out the peers. A send cannot be predicated, so the commonest
    /// teams get one branch for all of theirs.
    __device__ __forceinline__ void broadcast(const auto& signal, int address, uint4 message) const {
        const auto send_to = [&]<int blocks>() {
#pragma unroll
            for (int peer = 0; peer < blocks; peer += kMessageLanes)
                signal.send(peer + message_position(), address, message);
        };
        if (m_team.blocks == kMostClusterBlocks) return send_to.template operator()<kMostClusterBlocks>();
        if (m_team.blocks == kMostClusterBlocks / 2)
            return send_to.template operator()<kMostClusterBlocks / 2>();
#pragma unroll 1
        for (int peer = message_position(); peer < m_team.blocks; peer += kMessageLanes)
            signal.send(peer, address, message);
    }

    template <int sources>
    __device__ __forceinline__ void add_partials(int address, Products& sums) const {
        const auto add = [](float2& sum, int source, float2 more) {
            sum = source == 0 ? more : float2{sum.x + more.x, sum.y + more.y};
        };
        if constexpr (kRoute.scatters()) {
            struct alignas(kRows * sizeof(float2)) Rows {
                float2 row[kRows];
            };
#pragma unroll
            for (int source = 0; source < sources; ++source) {
                const Rows partial = shared_at<Rows>(address + source * source_bytes(kRows));
#pragma unroll
                for (int row = 0; row < kRows; ++row) add(sums[row][0], source, partial.row[row]);
            }
        } else {
#pragma unroll
            for (int row = 0; row < kRows; ++row) {
#pragma unroll
                for (int index = 0; index < sources * kProducts; index += 2) {
                    const float4 two =
                        shared_at<float4>(address + row * m_team.row_pitch + index * sizeof(float2));
                    add(sums[row][index % kProducts], index / kProducts, {two.x, two.y});
                    if (index + 1 < sources * kProducts)
                        add(sums[row][(index + 1) % kProducts], (index + 1) / kProducts, {two.z, two.w});
                }
            }
        }
    }

    const Job& m_job;
    const Team& m_team;
    Seat<kRows> m_seat;
    /// The thread's own places in the first tile.
    int m_partials, m_operands[kOperands];
};

}  // namespace rondo::cuda::resident
