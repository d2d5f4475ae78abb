#pragma once

#include "cuda/message.cuh"
#include "cuda/phased/block.cuh"

namespace rondo::cuda::phased {

/// The partial sums of a run of this many bytes follow each other, so that a thread finds its own at fixed
/// distances.
constexpr int kRunBytes = 128;

__device__ inline unsigned partial_offset(unsigned offset, int partial, int partials) {
    return (offset / kRunBytes * partials + partial) * kRunBytes + offset % kRunBytes;
}

/// One step's slot in L2, which starts zeroed. A message is one atomic 16-byte access with a bit that tells
/// this use of the slot from the last, so it needs no fence. It is the lowest of the last word, where the
/// narrowest layers have only padding. Two slots are enough, since all of a row's messages of one step have
/// been read before any can be computed for the step after the next.
class Mailbox {
public:
    /// Stands for the offset of a message that does not exist.
    static constexpr unsigned kNowhere = ~0U;

    __device__ Mailbox(const Job& job, MailboxPlace place, int step)
        : m_slot(job.mailboxes + (blockIdx.y * static_cast<unsigned>(job.division.mailbox_bytes) +
                                  place.offset + step % 2U * place.slot_bytes)),
          m_tag(step % 4U < 2) {}

    __device__ void post(unsigned offset, uint4 message) const {
        message.w = (message.w & ~1U) | m_tag;
        post_message(m_slot + offset, message);
    }

    /// Waits for message i at `offset(i)` wherever `exists(i)`; the others are zero. The whole warp calls
    /// this. If `quiet`, it watches only its first messages for as long as none of them has come.
    template <int count>
    __device__ __forceinline__ void collect(uint4 (&messages)[count], auto offset, auto exists,
                                            bool quiet = false) const {
#pragma unroll
        for (uint4& message : messages) message = {0, 0, 0, m_tag};
        const auto stale = [&](unsigned wrong_tags) { return pinned(wrong_tags) % 2 != 0; };
        while (true) {
            unsigned wrong_tags = 0;
#pragma unroll
            for (int i = 0; i < count; ++i) peek_if(exists(i), m_slot + offset(i), messages[i]);
#pragma unroll
            for (const uint4& message : messages) wrong_tags |= message.w ^ m_tag;
            if (!__any_sync(kWholeWarp, stale(wrong_tags))) break;
            const unsigned watchers = quiet ? __ballot_sync(kWholeWarp, exists(0)) : 0;
            while (watchers != 0 && __ballot_sync(kWholeWarp, stale(messages[0].w ^ m_tag)) == watchers)
                peek_if(exists(0), m_slot + offset(0), messages[0]);
        }
#pragma unroll
        for (uint4& message : messages) message.w &= ~1U;
    }

private:
    __device__ __forceinline__ static void peek_if(bool wanted, const std::byte* address, uint4& message) {
        if (wanted) message = peek_message(address);
    }

    std::byte* m_slot;
    unsigned m_tag;
};

}  // namespace rondo::cuda::phased
