// Between the mailboxes and a span's planes in shared memory. With `is_row` the span is a whole row.
#pragma once

#include "cuda/phased/mailbox.cuh"
#include "cuda/phased/span.cuh"

namespace rondo::cuda::phased {

__device__ inline float4 plus(float4 left, float4 right) {
    return {left.x + right.x, left.y + right.y, left.z + right.z, left.w + right.w};
}

/// Adds a thread's partial sums, and then those of the threads that are multiples of `lanes` away.
__device__ __forceinline__ float4 sum_of(const uint4* messages, int lanes) {
    static_assert(kPartialsPerThread == 4);
    const auto* partials = reinterpret_cast<const float4*>(messages);
    float4 total = plus(plus(partials[0], partials[1]), plus(partials[2], partials[3]));
#pragma unroll 1
    for (int distance = lanes; distance < kWarpSize; distance *= 2) {
        const auto other = [&](float mine) { return __shfl_xor_sync(kWholeWarp, mine, distance); };
        total = plus(total, {other(total.x), other(total.y), other(total.z), other(total.w)});
    }
    return total;
}

/// Waits for a product's partial sums, and adds them up in a fixed order.
template <bool backward, bool is_row>
__device__ __forceinline__ void gather(const Job& job, const Span& span, int stage, int step) {
    constexpr int kAtOnce = gathered_at_once(is_row);
    const Seat seat;
    const Planes planes = job.plan.stages[stage].result;
    const Tiling& tiling = job.division.stages[stage].tiling;
    const Mailbox mailbox(job, job.division.stages[stage].result, step);
    const bool adds = backward && job.plan.stages[stage].adds_to_h;
    const int destination = adds
                                ? job.division.shared.h + span.in_share() * sizeof(float)
                                : job.division.shared.products + planes.first * span.length() * sizeof(float);
    const int lanes = kWarpSize >> tiling.sharer_bits;
    const int first_partial = (seat.lane() << tiling.sharer_bits) / kWarpSize * kPartialsPerThread;
    const int end = span.messages<float>(planes);

    for (int first = seat.warp() * lanes; first < end; first += kAtOnce * kRoleWarps * lanes) {
        const auto message = [&](int i) {
            return first + i * kRoleWarps * lanes + (seat.lane() & (lanes - 1));
        };
        unsigned offsets[kAtOnce];
        int expected[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
            const Span::Place place = span.locate<float, is_row>(planes, message(i));
            offsets[i] = partial_offset(place.offset, first_partial, tiling.depth_tiles);
            expected[i] = place.exists ? tiling.depth_tiles - first_partial : 0;
        }
        uint4 messages[kAtOnce * kPartialsPerThread];
        mailbox.collect(
            messages,
            [&](int i) {
                return size_t{offsets[i / kPartialsPerThread]} + i % kPartialsPerThread * kRunBytes;
            },
            [&](int i) { return i % kPartialsPerThread < expected[i / kPartialsPerThread]; },
            tiling.wants_quiet());
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
            if (first + i * kRoleWarps * lanes >= end) break;
            const float4 total = sum_of(messages + i * kPartialsPerThread, lanes);
            float4& kept = *in_shared<float4>(destination + message(i) * kMessageBytes);
            if (expected[i] == tiling.depth_tiles) kept = adds ? plus(kept, total) : total;
        }
    }
}

/// The way of a product's operand. It is made before the wait for the last product, so that a thread then
/// knows where its first message goes.
template <class T, bool is_row>
class Outgoing {
public:
    __device__ __forceinline__ Outgoing(const Job& job, const Span& span, int stage, int step)
        : m_span(span),

          m_planes(job.plan.stages[stage].operand),
          m_mailbox(job, job.division.stages[stage].operand, step),
          m_source(job.division.shared.operands + m_planes.first * span.length() * sizeof(T)),
          m_end(step < sweep_of(job).steps ? span.messages<T>(m_planes) : 0),
          m_first(is_row ? 0 : pinned(destination(role_thread()))) {}

    /// All cell warps call this when they have written their part.
    __device__ __forceinline__ void post() const {
        int message = role_thread();
        unsigned to = is_row ? destination(message) : m_first;
        sync_role<Role::CELL>();
#pragma unroll 1
        for (; message < m_end; to = destination(message += kRoleThreads)) {
            if (is_row || to != Mailbox::kNowhere)
                m_mailbox.post(to, *in_shared<uint4>(m_source + message * kMessageBytes));
        }
    }

private:
    __device__ __forceinline__ unsigned destination(int message) const {
        const Span::Place place = m_span.locate<T, is_row>(m_planes, message);
        return is_row || place.exists ? place.offset : Mailbox::kNowhere;
    }

    const Span& m_span;

    Planes m_planes;
    Mailbox m_mailbox;
    int m_source, m_end;
    unsigned m_first;
};

}  // namespace rondo::cuda::phased
