// The one hop of a step that crosses between a team's blocks.
//
// Each tile has two inboxes, used in turn. No sender can be two steps ahead of a receiver, because each
// step needs a message from every block, so the data itself is all the flow control there is.
#pragma once

#include <cuda/ptx>

#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

template <bool backward>
class Channel {
public:
    __device__ explicit Channel(const Job& job) : m_job(job), m_team(job.team) {}

    /// Before the team's first synchronization.
    __device__ void initialize() const {
#if __CUDA_ARCH__ >= 900
        if (m_team.exchange != Exchange::CLUSTER || threadIdx.x >= 2 * m_team.tiles) return;
        ::cuda::ptx::mbarrier_init(&barrier(0, 0) + threadIdx.x, 1);
        ::cuda::ptx::fence_mbarrier_init(::cuda::ptx::sem_release, ::cuda::ptx::scope_cluster);
#endif
    }

    /// Calls `messages(send)`, where send(peer, offset in the inbox, message) delivers one.
    /// Forward, a mailbox serves all peers at once, so see peers().
    __device__ __forceinline__ void send(int tile, int step, auto messages) const {
        const int start = inbox().start(tile, step);
        if (m_team.exchange == Exchange::CLUSTER) {
            messages([&](int peer, int offset, uint4 message) {
                send_in_cluster(peer, inbox().offset + start + offset, barrier(tile, step), message);
            });
        } else if (m_team.exchange == Exchange::LOCAL) {
            messages([&](int, int offset, uint4 message) {
                shared_at<uint4>(inbox().offset + start + offset) = message;
            });
        } else {
            messages([&](int peer, int offset, uint4 message) {
                post(mailbox(peer) + start + offset, message, step);
            });
        }
    }

    /// Every sending warp calls this once a step.
    __device__ void finish_sending(int tile) const {
        if (m_team.exchange == Exchange::LOCAL) arrival(tile).give();
    }

    /// How many sends a broadcast takes.
    __device__ int peers() const { return m_team.exchange == Exchange::CLUSTER ? m_team.blocks : 1; }

    /// The product warps fetch a mailbox into the inbox; the other exchanges need no help.
    __device__ __forceinline__ void fetch(int tile, int step) const {
        if (m_team.exchange != Exchange::MAILBOX) return;
        copy_mailbox(inbox().start(tile, step), step);
        if (backward) arrival(tile).give();
    }

    /// Returns when the inbox is full. Exactly one of the receivers leads.
    __device__ __forceinline__ void receive(int tile, int step, bool leads) const {
        if (m_team.exchange == Exchange::CLUSTER) {
            wait_in_cluster(barrier(tile, step), step / 2 % 2, leads);
        } else {
            arrival(tile).take();
        }
    }

private:
    __device__ const Lines& inbox() const { return m_team.inbox(backward); }
    __device__ uint64_t& barrier(int tile, int step) const {
        return (&shared_at<uint64_t>(m_team.barriers_offset))[2 * tile + step % 2];
    }

    __device__ Handoff arrival(int tile) const {
        const bool with_cells = backward || m_team.exchange == Exchange::LOCAL;
        return {1 + kMostTiles + tile, m_team.product_threads() + (with_cells ? m_team.group_threads : 0)};
    }

    __device__ static void send_in_cluster([[maybe_unused]] int peer, [[maybe_unused]] int offset,
                                           [[maybe_unused]] uint64_t& counter,
                                           [[maybe_unused]] uint4 message) {
#if __CUDA_ARCH__ >= 900
        // cuda::ptx has no mapa, and a generic pointer would cost a conversion each way.
        const auto in_peer = [&](const void* local) {
            unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(local));
            asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(peer));
            return address;
        };
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
            "[%5];" ::"r"(in_peer(shared_memory + offset)),
            "r"(message.x), "r"(message.y), "r"(message.z), "r"(message.w), "r"(in_peer(&counter))
            : "memory");
#endif
    }

    __device__ void wait_in_cluster([[maybe_unused]] uint64_t& counter, [[maybe_unused]] int parity,
                                    [[maybe_unused]] bool leads) const {
#if __CUDA_ARCH__ >= 900
        namespace ptx = ::cuda::ptx;
        const uint32_t bytes = inbox().count * inbox().messages * kMessageBytes;
        if (leads)
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &counter,
                                           bytes);
        while (!ptx::mbarrier_try_wait_parity(&counter, parity)) {
        }
#endif
    }

    __device__ std::byte* mailbox(int peer) const {
        const int team = team_index() * gridDim.y + blockIdx.y;
        return m_job.mailbox + int64_t{team} * m_team.mailbox_bytes(backward) +
               (backward ? peer * m_team.inbox_bytes(backward) : 0);
    }

    // A message is one atomic 16-byte access whose lowest bit tells this use of the inbox from the one
    // before. That costs the first value its last bit, and needs neither a reserved pattern nor a reset.
    __device__ static unsigned tag(int step) { return ~step / 2U % 2U; }

    __device__ static void post(std::byte* address, uint4 message, int step) {
        message.x = (message.x & ~1U) | tag(step);
        asm volatile(
            "{.reg .b64 low, high; .reg .b128 whole; mov.b64 low, {%1, %2}; mov.b64 high, {%3, %4};"
            "mov.b128 whole, {low, high}; st.relaxed.gpu.global.b128 [%0], whole;}" ::"l"(address),
            "r"(message.x), "r"(message.y), "r"(message.z), "r"(message.w)
            : "memory");
    }

    __device__ static uint4 peek(const std::byte* address) {
        uint4 message;
        asm volatile(
            "{.reg .b64 low, high; .reg .b128 whole; ld.relaxed.gpu.global.b128 whole, [%4];"
            "mov.b128 {low, high}, whole; mov.b64 {%0, %1}, low; mov.b64 {%2, %3}, high;}"
            : "=r"(message.x), "=r"(message.y), "=r"(message.z), "=r"(message.w)
            : "l"(address)
            : "memory");
        return message;
    }

    __device__ __forceinline__ void copy_mailbox(int start, int step) const {
        constexpr int kInFlight = 4;
        const Lines& lines = inbox();
        const std::byte* const source = mailbox(block_rank()) + start;
        const int total = lines.count * lines.messages;
        const int threads = m_team.product_threads();
        const Divisor& per_line = m_team.per_inbox_line;
        const auto offset_of = [&](int index) {
            return index * kMessageBytes +
                   per_line.divide(index) * (lines.pitch - lines.messages * kMessageBytes);
        };
        for (int first = threadIdx.x; first < total; first += kInFlight * threads) {
            uint4 messages[kInFlight];
            for (unsigned stale = 1; stale % 2 != 0;) {
                stale = 0;
#pragma unroll
                for (int i = 0; i < kInFlight; ++i) {
                    messages[i].x = tag(step);
                    if (first + i * threads < total)
                        messages[i] = peek(source + offset_of(first + i * threads));
                }
#pragma unroll
                for (const uint4& message : messages) stale |= message.x ^ tag(step);
            }
#pragma unroll
            for (int i = 0; i < kInFlight; ++i) {
                messages[i].x &= ~1U;
                if (first + i * threads < total)
                    shared_at<uint4>(lines.offset + start + offset_of(first + i * threads)) = messages[i];
            }
        }
        __syncwarp();
    }

    const Job& m_job;
    const Team& m_team;
};

}  // namespace rondo::cuda::resident
