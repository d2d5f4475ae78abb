// Sums over a row, between the lanes, warps and blocks that share it.
#pragma once

#include <cuda/ptx>

#include "cuda/layer_norm/columns.cuh"

namespace rondo::cuda::row_norm {

/// Σ(x - pivot) and Σ(x - pivot)² over `count` elements. A pivot near the mean keeps the digits of a small
/// spread. With a pivot of 0 these are any two sums, which is how backward uses them.
template <class Real>
struct alignas(kVectorBytes) Moments {
    Real count = 0, pivot = 0, first = 0, second = 0;

    /// Adds the other's sums, moved to this pivot.
    __device__ void absorb(const Moments& other) {
        const Real offset = other.pivot - pivot;
        const Real moved = other.first + other.count * offset;
        first += moved;
        second += other.second + (offset == 0 ? 0 : offset * (other.first + moved));
    }
};
static_assert(sizeof(Moments<float>) == kMomentsSize * sizeof(float));

/// Σ term(i), in two chains that hide each other's latency.
template <int count>
__device__ auto sum_of(auto term) {
    auto even = term(0), odd = term(1);
#pragma unroll
    for (int i = 2; i < count; i += 2) {
        even += term(i);
        odd += term(i + 1);
    }
    return even + odd;
}

/// Sums within each aligned set of `lanes` lanes. All of a set get the same bits.
template <class... Number>
__device__ void sum_lanes(int lanes, Number&... values) {
    const auto add_at = [&](int distance) {
        ((values += __shfl_xor_sync(kWholeWarp, values, distance)), ...);
    };
    if (lanes >= kWarpSize) {
#pragma unroll
        for (int distance = 1; distance < kWarpSize; distance *= 2) add_at(distance);
        return;
    }
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2) add_at(distance);
}

/// Waits for every thread of the cluster, and not for their stores.
__device__ inline void meet_cluster() {
#if __CUDA_ARCH__ >= 900
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
#endif
}

/// Each warp of a team posts its Moments to every block of the team, and reads them all. Rounds alternate
/// between two copies: no warp can be two rounds ahead, since each round needs a message from every warp.
template <class Real>
class Team {
    using Message = Moments<Real>;

public:
    __device__ Team(const Rows& rows, const Seat& seat) : m_rows(rows), m_seat(seat) {
#if __CUDA_ARCH__ >= 900
        if (!clustered()) return;
        if (threadIdx.x < 2) ::cuda::ptx::mbarrier_init(barriers() + threadIdx.x, 1);
        ::cuda::ptx::fence_mbarrier_init(::cuda::ptx::sem_release, ::cuda::ptx::scope_cluster);
        meet_cluster();
#endif
    }

    __device__ int lanes() const { return m_rows.tiling.team_threads; }

    /// The row's Moments from those of this thread's warp. Not for Pass::FINISH.
    __device__ Message merge(const Message& own) {
        if (parts() == 1) return own;
        const int copy = m_round & 1;
        Message* const inbox =
            reinterpret_cast<Message*>(barriers() + 2) + (2 * m_seat.team_in_block + copy) * parts();
        if (clustered()) {
            exchange_in_cluster(own, inbox + part(), barriers() + copy);
        } else {
            if (lane() == 0) inbox[part()] = own;
            __barrier_sync_count(1 + m_seat.team_in_block, lanes());
        }
        ++m_round;
        const int readers = min(kWarpSize, 1 << (32 - __clz(parts() - 1)));
        Message all{.pivot = inbox[0].pivot};
#pragma unroll 1
        for (int from = lane() & (readers - 1); from < parts(); from += kWarpSize) all.absorb(inbox[from]);
        sum_lanes(readers, all.first, all.second);
        return all;
    }

    /// For Pass::MEASURE.
    __device__ void save(const Message& own, int64_t row) const {
        if (lane() == 0) static_cast<Message*>(m_rows.moments)[row * parts() + part()] = own;
    }

    /// For Pass::FINISH.
    __device__ Message saved(int64_t row) const { return static_cast<const Message*>(m_rows.moments)[row]; }

    /// A block must stay while its messages are under way.
    __device__ void leave() const {
        if (clustered()) meet_cluster();
    }

private:
    __device__ static int lane() { return threadIdx.x % kWarpSize; }
    __device__ bool clustered() const { return m_rows.tiling.pieces > 1 && m_rows.pass == Pass::WHOLE; }
    __device__ int parts() const { return m_rows.tiling.pieces * m_rows.tiling.team_warps(); }
    __device__ int part() const {
        return m_seat.piece * m_rows.tiling.team_warps() + m_seat.member / kWarpSize;
    }
    __device__ uint64_t* barriers() const {
        return reinterpret_cast<uint64_t*>(shared_memory() + m_rows.tiling.queue_bytes);
    }

    /// A cluster barrier would also wait for the last row's stores to reach memory. An mbarrier counts only
    /// messages.
    __device__ void exchange_in_cluster([[maybe_unused]] const Message& own, [[maybe_unused]] Message* place,
                                        [[maybe_unused]] uint64_t* barrier) const {
#if __CUDA_ARCH__ >= 900
        namespace ptx = ::cuda::ptx;
        using Quad = uint32_t[4];
        if (threadIdx.x == 0)
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier,
                                           parts() * sizeof(Message));
        if (lane() < m_rows.tiling.pieces) {
            Quad quads[sizeof(Message) / sizeof(Quad)];
            std::memcpy(quads, &own, sizeof(own));
            auto* to = static_cast<Quad*>(__cluster_map_shared_rank(place, lane()));
#pragma unroll
            for (const Quad& quad : quads)
                ptx::st_async(*to++, quad,
                              static_cast<uint64_t*>(__cluster_map_shared_rank(barrier, lane())));
        }
        while (!ptx::mbarrier_try_wait_parity(barrier, m_round >> 1 & 1)) {
        }
#endif
    }

    const Rows& m_rows;
    const Seat& m_seat;
    unsigned m_round = 0;
};

}  // namespace rondo::cuda::row_norm
