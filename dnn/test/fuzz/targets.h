// What the fuzzers run. Each reports a fault as a test failure, and returns whether its input was accepted.
#pragma once

#include <cstdint>
#include <span>

namespace rondo::test {

/// Any bytes are refused, or read as a param that is stored and read again unchanged.
bool fuzz_params(std::span<const uint8_t> bytes);

/// A drawn call with damaged params and layouts is refused by the naive and the CPU backend, or runs on both
/// within its tensors. Where the param is whole, the two results agree.
bool fuzz_recurrent(std::span<const uint8_t> bytes);
bool fuzz_layers(std::span<const uint8_t> bytes);

}  // namespace rondo::test
