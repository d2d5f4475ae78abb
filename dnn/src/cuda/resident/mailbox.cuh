#pragma once

#include "cuda/message.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// One turn's slot in L2. A message is one atomic 16-byte access, whose lowest bit tells this use of the slot
/// from the one before. That costs its first value the last bit, and needs no fence, reserved pattern or
/// reset. The launch starts from zeroed slots.
class Mailbox {
public:
    /// `offset` is the thread's own place in the slot.
    __device__ Mailbox(const Job& job, Turn turn, int offset)
        : m_slot(job.mailbox + static_cast<unsigned>(
                                   (team_index() * gridDim.y + blockIdx.y) * job.team.mailbox_bytes() +
                                   (2 * turn.tile + turn.parity()) * job.team.mailbox_slot_bytes + offset)),
          m_tag(~turn.step >> 1 & 1) {}

    __device__ void post(int offset, uint4 message) const {
        message.x = (message.x & ~1U) | m_tag;
        post_message(m_slot + offset, message);
    }

    /// Waits for the messages at offset + i·stride, of which the first `expected` exist; the others are zero.
    /// The whole warp calls this.
    template <int count>
    __device__ __forceinline__ void collect(uint4 (&messages)[count], int offset, int stride,
                                            int expected) const {
#pragma unroll
        for (uint4& message : messages) message = {m_tag, 0, 0, 0};
        unsigned stale;
        do {
            stale = 0;
#pragma unroll
            for (int i = 0; i < count; ++i) {
                if (i < expected) messages[i] = peek_message(m_slot + (offset + i * stride));
            }
#pragma unroll
            for (const uint4& message : messages) stale |= message.x ^ m_tag;
        } while (__any_sync(kWholeWarp, stale & 1));
#pragma unroll
        for (uint4& message : messages) message.x &= ~1U;
    }

private:
    std::byte* m_slot;
    unsigned m_tag;
};

}  // namespace rondo::cuda::resident
