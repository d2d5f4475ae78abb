#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

namespace rondo {

/// Why the host cannot read this address, such as a GPU's; null if it can, or if the kernel will not say.
inline const char* host_misplacement(const void* pointer) {
    char byte = 0;
    const iovec into{&byte, 1};
    const iovec from{const_cast<void*>(pointer), 1};
    const bool unreadable = process_vm_readv(getpid(), &into, 1, &from, 1, 0) < 0 && errno == EFAULT;
    return unreadable ? "expected host memory, got an address that the host cannot read" : nullptr;
}

/// host_misplacement() costs a system call, as long as a small step takes. This asks once about each region.
class HostRegions {
public:
    HostRegions() { m_readable.fill(~uintptr_t{0}); }

    const char* misplacement(const void* pointer) {
        const uintptr_t region = reinterpret_cast<uintptr_t>(pointer) / kRegionBytes;
        uintptr_t* const set = &m_readable[region % kSets * kWays];
        if (std::find(set, set + kWays, region) != set + kWays) return nullptr;
        if (const char* reason = host_misplacement(pointer)) return reason;
        std::shift_right(set, set + kWays, 1);
        set[0] = region;
        return nullptr;
    }

private:
    /// GPU drivers reserve addresses in multiples of this, so host memory shares no region with theirs.
    static constexpr uintptr_t kRegionBytes = uintptr_t{2} << 20;
    static constexpr size_t kSets = 61;
    static constexpr size_t kWays = 4;

    std::array<uintptr_t, kSets * kWays> m_readable;
};

}  // namespace rondo
