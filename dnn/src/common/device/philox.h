// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), for host and device alike.
#pragma once

#include "common/portable.h"

namespace rondo {

struct RandomWords {
    static constexpr int kCount = 4;
    uint32_t word[kCount];
};

/// The counter is (offset, index), low word first, and the key is the seed.
RONDO_INLINE RandomWords philox(uint64_t seed, uint64_t offset, uint64_t index) {
    constexpr uint64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
    constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
    constexpr int kRounds = 10;
    const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
    const auto high = [](uint64_t value) { return static_cast<uint32_t>(value >> 32); };

    RandomWords state{{low(offset), high(offset), low(index), high(index)}};
    RONDO_UNROLL
    for (uint32_t round = 0; round < kRounds; ++round) {
        const uint64_t first = kMultipliers[0] * state.word[0];
        const uint64_t second = kMultipliers[1] * state.word[2];
        state = {{high(second) ^ state.word[1] ^ (low(seed) + round * kKeySteps[0]), low(second),
                  high(first) ^ state.word[3] ^ (high(seed) + round * kKeySteps[1]), low(first)}};
    }
    return state;
}

}  // namespace rondo
