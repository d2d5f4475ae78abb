#pragma once

#include <cstdint>

namespace rondo::cpu {

struct Range {
    int64_t begin = 0, end = 0;

    int64_t size() const { return end - begin; }
    /// One of `parts` pieces whose sizes differ by at most one, the longer ones first.
    Range part(int64_t index, int64_t parts) const {
        if (parts == 1) return *this;
        const auto start = [&](int64_t piece) { return begin + (size() * piece + parts - 1) / parts; };
        return {start(index), start(index + 1)};
    }
};

}  // namespace rondo::cpu
