#pragma once

#include <limits>

#include "cuda/layer_norm/access.cuh"
#include "cuda/layer_norm/links.cuh"
#include "cuda/layer_norm/seat.cuh"

namespace rondo::cuda::row_norm {

/// Makes a row's Moments from those of its warps: first within each block, then over the link. Turns
/// alternate between two sets of inboxes. Nobody can be two turns ahead, since each needs a message from all.
/// Unless it `kCentres`, they are plain sums.
template <class Real, Form form, bool kCentres>
class Team {
    using Message = Moments<Real>;

public:
    __device__ Team(const Rows& rows, const Seat<form>& seat)
        : m_rows(rows),
          m_seat(seat),
          m_from_warps(
              kept<uint32_t>(__cvta_generic_to_shared(inboxes() + 2 * seat.team_in_block * (warps() + 1)))) {}

    /// For every thread of the grid.
    __device__ void open() const {
        if (m_seat.link == Link::CLUSTER) cluster_link::open(barrier(0), 2);
        if constexpr (kFitsGrid) {
            if (m_seat.link == Link::GRID)
                grid_link::open(posted(0) + m_seat.piece, int64_t{m_rows.tiling.teams} * pieces(),
                                m_seat.warp_turns);
        }
    }

    /// Takes this warp's Moments of one turn, and gives the row's of Seat::lag turns before, if any.
    __device__ Message exchange(const Message& own, int turn) const {
        if (m_seat.pass == Pass::FINISH)
            return static_cast<const Message*>(m_rows.moments)[m_seat.row(m_rows, turn)];
        if (!m_seat.has_courier && m_seat.link == Link::NONE && m_seat.lanes <= kWarpSize) return own;
        Message* const inbox = from_warps(turn);
        if (lane_index() == 0) inbox[warp()] = own;
        meet();
        if (m_seat.has_courier) return inbox[warps()];
        const Message block = merge<kMostThreads / kWarpSize>(inbox, warps());
        if (m_seat.pass == Pass::MEASURE && m_seat.member == 0) posted(turn)[m_seat.piece] = block;
        return block;
    }

    /// The courier's whole work. It runs beside the other warps' turns, so they do not wait for the link.
    __device__ void carry_messages() const {
#pragma unroll 1
        for (int turn = 0; turn < m_seat.warp_turns + m_seat.lag; ++turn) {
            meet();
            if (turn < m_seat.warp_turns)
                send(merge<kMostThreads / kWarpSize>(from_warps(turn), warps()), turn);
            const int due = turn + 1 - m_seat.lag;
            if (due < 0 || due >= m_seat.warp_turns) continue;
            receive(due);
            const Message row = merge<kAny>(from_blocks(due), pieces());
            if (lane_index() == 0) from_warps(turn + 1)[warps()] = row;
        }
        // A block must stay while its messages are under way.
        if (m_seat.link == Link::CLUSTER) cluster_link::meet();
    }

private:
    static constexpr bool kFitsGrid = std::is_same_v<Message, grid_link::Message>;
    static constexpr int kAny = std::numeric_limits<int>::max();

    __device__ int warps() const { return m_rows.tiling.team_warps(); }
    __device__ int warp() const { return static_cast<unsigned>(m_seat.member) / kWarpSize; }
    __device__ int pieces() const { return m_rows.tiling.pieces; }

    __device__ uint64_t* barrier(unsigned turn) const {
        return reinterpret_cast<uint64_t*>(shared_memory() + m_rows.tiling.queue_bytes) + turn % 2;
    }
    __device__ Message* inboxes() const { return reinterpret_cast<Message*>(barrier(0) + 2); }
    /// A message from each warp, then the courier's answer to those of an earlier turn.
    __device__ Message* from_warps(unsigned turn) const {
        return static_cast<Message*>(__cvta_shared_to_generic(m_from_warps)) + turn % 2 * (warps() + 1);
    }
    __device__ Message* from_blocks(unsigned turn) const {
        return inboxes() + 2 * (warps() + 1) + turn % 2 * pieces();
    }
    /// The blocks' messages in the workspace.
    __device__ Message* posted(int turn) const {
        return static_cast<Message*>(m_rows.moments) + m_seat.row(m_rows, turn) * pieces();
    }

    __device__ void meet() const {
        __barrier_sync_count(1 + m_seat.team_in_block,
                             m_rows.tiling.team_threads + (m_seat.has_courier ? kWarpSize : 0));
    }

    /// Of at most `kMost` messages.
    template <int kMost>
    __device__ Message merge(const Message* messages, int count) const {
        const int readers = kMost > 16 && count > 16 ? 32 : count > 4 ? 16 : 4;
        return balanced<Real>(kCentres && !m_rows.rms, [&](Real pivot) {
            Message all{.pivot = pivot};
#pragma unroll 1
            for (int from = lane_index() & (readers - 1); from < count; from += kWarpSize) {
                kCentres ? all.absorb(messages[from]) : all.add(messages[from]);
                if (kMost <= kWarpSize) break;
            }
            kCentres ? sum_lanes(readers, all.count, all.first, all.second)
                     : sum_lanes(readers, all.first, all.second);
            return all;
        });
    }

    __device__ void send(const Message& block, int turn) const {
        if (m_seat.link == Link::CLUSTER) {
            cluster_link::send(block, from_blocks(turn) + m_seat.piece, barrier(turn), pieces());
        } else if constexpr (kFitsGrid) {
            grid_link::send(block, posted(turn) + m_seat.piece);
        }
    }

    /// Waits until from_blocks() holds every block's Moments.
    __device__ void receive(int turn) const {
        if (m_seat.link == Link::CLUSTER) {
            cluster_link::receive(barrier(turn), pieces() * sizeof(Message), turn / 2 % 2);
        } else if constexpr (kFitsGrid) {
            grid_link::receive(posted(turn), from_blocks(turn), pieces());
        }
    }

    const Rows& m_rows;
    const Seat<form>& m_seat;
    uint32_t m_from_warps;
};

/// The loop of both kernels. A row stays in the queue for two phases: `measure(stage, turn)` gives the warp's
/// Moments, and `finish(stage, turn, moments)` takes the whole row's.
template <class Real, Form form, bool kCentres>
__device__ void take_turns(const Rows& rows, const Seat<form>& seat, const auto& queue,
                           const Team<Real, form, kCentres>& team, auto measure, auto finish) {
    const int stage_bytes = rows.tiling.stage_bytes, all_bytes = rows.tiling.stages * stage_bytes;
    int newest = 0;
#pragma unroll 1
    for (int turn = 0; turn < seat.warp_turns + seat.lag; ++turn) {
        Moments<Real> own;
        if (!seat.has_courier || turn < seat.warp_turns) {
            queue.wait();
            own = measure(queue.stage(newest), turn);
        }
        const Moments<Real> all = team.exchange(own, turn);
        if (const int due = turn - seat.lag; due >= 0) {
            const int oldest = newest - seat.lag * stage_bytes;
            const auto stage = queue.stage(seat.has_courier && oldest < 0 ? oldest + all_bytes : oldest);
            if (due < seat.turns && seat.pass != Pass::MEASURE) finish(stage, due, all);
            queue.request(due + rows.tiling.stages, stage);
        }
        newest = newest + stage_bytes == all_bytes ? 0 : newest + stage_bytes;
    }
}

}  // namespace rondo::cuda::row_norm
