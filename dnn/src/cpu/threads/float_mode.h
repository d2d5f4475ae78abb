#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace rondo::cpu {

/// While it lives, this thread rounds to nearest, traps nothing and treats denormals as zero, since they
/// take many processors a hundred times as long.
class FloatMode {
public:
    FloatMode() : m_before(read()) { write(kWanted); }
    FloatMode(const FloatMode&) = delete;
    FloatMode& operator=(const FloatMode&) = delete;
    ~FloatMode() { write(m_before); }

private:
#ifdef __x86_64__
    /// MXCSR's flush-to-zero, exception masks and denormals-are-zero.
    static constexpr uint64_t kWanted = 0x9FC0;
    static uint64_t read() { return _mm_getcsr(); }
    static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
    /// FPCR's flush-to-zero.
    static constexpr uint64_t kWanted = uint64_t{1} << 24;
    static uint64_t read() {
        uint64_t mode = 0;
        asm volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

    uint64_t m_before;
};

}  // namespace rondo::cpu
