#pragma once

#include <cstddef>
#include <cstdint>

#include "common/portable.h"
#include "rondo/tensor.h"

namespace rondo {

/// A booked part of a buffer.
struct Region {
    size_t offset = 0;
    size_t bytes = 0;

    bool empty() const { return bytes == 0; }
    /// Null for an empty region.
    std::byte* in(std::byte* base) const { return empty() ? nullptr : base + offset; }
    Workspace workspace(std::byte* base) const { return {in(base), bytes}; }
};

/// Books each region of a buffer once, and so gives both the buffer's size and the offsets.
class MemoryPlan {
public:
    /// cuBLASLt asks this of its workspace; nothing else asks more.
    static constexpr size_t kAlignment = 256;

    Region book(size_t bytes) {
        const Region region{m_bytes, bytes};
        m_bytes += round_up(bytes, kAlignment);
        return region;
    }
    Region book(int64_t elements, DType dtype) { return book(dtype.size(elements)); }
    size_t bytes() const { return m_bytes; }

    /// A caller's workspace may start anywhere, so it is asked for with room to align it.
    static size_t with_slack(size_t bytes) { return bytes == 0 ? 0 : bytes + kAlignment; }
    static std::byte* aligned(std::byte* start) {
        return start + (-reinterpret_cast<uintptr_t>(start) % kAlignment);
    }

private:
    size_t m_bytes = 0;
};

}  // namespace rondo
