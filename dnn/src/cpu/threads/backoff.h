#pragma once

#include <chrono>
#include <thread>

namespace rondo::cpu {

/// Paces a polling loop. It spins for a few microseconds, then offers the core to other threads, and at last
/// sleeps, since the thread that it waits for may need this core.
class Backoff {
public:
    void pause() {
        ++m_rounds;
        if (m_rounds <= kSpins) {
            relax();
        } else if (!is_tired()) {
            std::this_thread::yield();
        } else {
            std::this_thread::sleep_for(kNap);
        }
    }

    int64_t rounds() const { return m_rounds; }
    bool is_tired() const { return m_rounds > kSpins + kYields; }

private:
    static constexpr int64_t kSpins = 512;
    static constexpr int64_t kYields = 2048;
    static constexpr std::chrono::microseconds kNap{20};

    static void relax() {
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        asm volatile("isb");
#endif
    }

    int64_t m_rounds = 0;
};

}  // namespace rondo::cpu
