#pragma once

#include <cuda/ptx>

#include "cuda/platform.cuh"
#include "cuda/shared_address.cuh"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

/// One thread's place among slots of shared memory that the copy engine fills and warps empty.
template <int slot_bytes>
class Ring {
public:
    /// A ring that is `kept` is filled once and read again at every lap.
    __device__ Ring(int first_barrier, int offset, int slots, bool kept)
        : m_barriers(settled(shared_address(first_barrier * sizeof(Barriers)))),
          m_data(settled(shared_address(offset))),
          m_slots(slots),
          m_flip(kept ? 0 : 1),
          m_releases(settled(!kept && threadIdx.x % kWarpSize == 0 ? 1 : 0) != 0) {}

    /// One warp calls this before the block's first barrier.
    __device__ void initialize(int reading_warps) const {
#pragma unroll 1
        for (int slot = threadIdx.x % kWarpSize; slot < m_slots; slot += kWarpSize) {
            ::cuda::ptx::mbarrier_init(&barriers(slot).full, 1);
            ::cuda::ptx::mbarrier_init(&barriers(slot).empty, reading_warps);
        }
        ::cuda::ptx::fence_proxy_async(::cuda::ptx::space_shared);
    }

    /// A slot's address.
    __device__ int operator[](int slot) const { return m_data + slot * slot_bytes; }

    /// Waits for a free slot, and calls copy(its memory, the barrier that counts its bytes). The phase before
    /// a barrier's first counts as complete.
    __device__ __forceinline__ void fill(auto copy) {
        namespace ptx = ::cuda::ptx;
        uint64_t* const full = &barriers(m_slot).full;
        while (!ptx::mbarrier_try_wait_parity(&barriers(m_slot).empty, m_phase ^ 1)) {
        }
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, slot_bytes);
        copy(&shared_at<std::byte>((*this)[m_slot]), full);
        advance();
    }

    __device__ __forceinline__ bool next_is_full() const {
        return ::cuda::ptx::mbarrier_try_wait_parity(&barriers(m_slot).full, m_phase);
    }

    __device__ __forceinline__ void wait_for_next() const {
        while (!next_is_full()) {
        }
    }

    /// Returns the slot that it leaves.
    __device__ __forceinline__ int advance() {
        const int slot = m_slot;
        const bool laps = slot + 1 == m_slots;
        m_slot = laps ? 0 : slot + 1;
        m_phase ^= laps ? m_flip : 0;
        return slot;
    }

    __device__ void rewind_if_kept() { m_slot = m_flip == 0 ? 0 : m_slot; }

    /// Each reading warp calls this when all its lanes have done with a slot.
    __device__ __forceinline__ void release(int slot) const {
        __syncwarp();
        if (m_releases) ::cuda::ptx::mbarrier_arrive(&barriers(slot).empty);
    }

private:
    struct Barriers {
        uint64_t full, empty;
    };
    static_assert(sizeof(Barriers) * (kMostWeightSlots + kCrews * kMostOperandSlots) <= kBiasesOffset);

    __device__ Barriers& barriers(int slot) const {
        return shared_at<Barriers>(m_barriers + slot * sizeof(Barriers));
    }

    int m_barriers, m_data;
    int m_slots, m_slot = 0;
    unsigned m_flip, m_phase = 0;
    bool m_releases;
};

/// What one crew reads: its own operands, and the block's weights.
template <Format format, Variant variant>
struct Rings {
    static constexpr int kOperandBytes = variant.operand_slab_bytes(format);

    Ring<kOperandBytes> operands;
    Ring<variant.slab_bytes(format)> weights;

    __device__ Rings(const Tiling& tiling, int crew)
        : operands(kMostWeightSlots + crew * kMostOperandSlots,
                   kSlotsOffset + crew * tiling.operand_slots * kOperandBytes, tiling.operand_slots, false),
          weights(0, kSlotsOffset + tiling.crews * tiling.operand_slots * kOperandBytes, tiling.weight_slots,
                  tiling.keeps_weights) {}

    __device__ static void initialize(const Tiling& tiling) {
        const int warp = threadIdx.x / kWarpSize;
        if (warp < tiling.crews) Rings(tiling, warp).operands.initialize(kCrewWarps);
        if (warp == kCrews) Rings(tiling, 0).weights.initialize(tiling.group_tiles() * kCrewWarps);
    }

    struct Slots {
        int operand, weights;
    };

    /// The next slab of each, once both have come.
    __device__ __forceinline__ Slots acquire() {
        for (bool has_operand = false, has_weights = false; !has_operand || !has_weights;) {
            has_operand = operands.next_is_full();
            has_weights = weights.next_is_full();
        }
        return {operands.advance(), weights.advance()};
    }
};

}  // namespace rondo::cuda::tiled
