#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "cpu/range.h"
#include "cpu/threads/backoff.h"
#include "cpu/threads/float_mode.h"
#include "cpu/threads/own_pool.h"

namespace rondo::cpu {

/// Runs the parts of a job on a handle's threads. Nothing here needs two parts to run at the same time, so
/// a busy pool or a crowded machine costs speed and nothing else. Parts must not throw.
class Threads {
public:
    explicit Threads(const CpuOptions& options);

    int count() const { return m_count; }
    double fork_cost() const { return m_fork_cost; }
    /// How many threads repay their cost on this much work.
    int worth(double microseconds) const {
        return static_cast<int>(std::clamp<double>(microseconds / (2 * m_fork_cost), 1, m_count));
    }

    /// Calls work(part) for each of at most count() parts.
    template <class Work>
    void run(int parts, const Work& work) {
        if (parts == 1) return work(0);
        const CpuOptions::Task task = [](void* data, size_t part) {
            const FloatMode mode;
            (*static_cast<const Work*>(data))(static_cast<int>(part));
        };
        void* const data = const_cast<Work*>(&work);
        m_own ? m_own->run(parts, task, data) : m_lent(parts, task, data);
    }

    /// Calls work(range) on pieces of [0, items), which together take one thread about `microseconds`.
    void share(int64_t items, double microseconds, const auto& work) {
        const int parts = static_cast<int>(std::min<int64_t>(worth(microseconds), items));
        if (parts > 0) run(parts, [&](int part) { work(Range{0, items}.part(part, parts)); });
    }

    /// Calls work(phase, part) for each pair. A phase starts when every part of the one before has ended.
    /// Each thread keeps to its own part, and also takes the parts of threads that have not turned up.
    void run_phases(int64_t phases, int parts, const auto& work) {
        for (int part = 0; part < parts; ++part) m_progress[part].reset();
        run(parts, [&](int own) {
            const auto attempt = [&](int64_t phase, int part) {
                if (!m_progress[part].claim(phase)) return false;
                work(phase, part);
                m_progress[part].finish(phase);
                return true;
            };
            bool covered = false;
            for (int64_t phase = 0; phase < phases; ++phase) {
                const int64_t patience = std::exchange(covered, false) ? 0 : kPatience;
                attempt(phase, own);
                Backoff backoff;
                for (int part = 0; part < parts; ++part) {
                    while (!m_progress[part].has_finished(phase)) {
                        if (backoff.rounds() >= patience && attempt(phase, part)) {
                            covered = true;
                        } else {
                            backoff.pause();
                        }
                    }
                }
            }
        });
    }

private:
    /// The polls after which an unclaimed part counts as abandoned.
    static constexpr int64_t kPatience = 128;

    /// The counters lie apart, so that a claim stays in its owner's cache while others poll.
    class Progress {
    public:
        void reset() {
            m_claimed.store(0, std::memory_order_relaxed);
            m_finished.store(0, std::memory_order_relaxed);
        }
        bool claim(int64_t phase) {
            return m_claimed.load(std::memory_order_relaxed) == phase &&
                   m_claimed.compare_exchange_strong(phase, phase + 1, std::memory_order_relaxed);
        }
        void finish(int64_t phase) { m_finished.store(phase + 1, std::memory_order_release); }
        bool has_finished(int64_t phase) const { return m_finished.load(std::memory_order_acquire) > phase; }

    private:
        alignas(128) std::atomic<int64_t> m_claimed;
        alignas(128) std::atomic<int64_t> m_finished;
    };

    int m_count;
    double m_fork_cost;
    CpuOptions::ParallelFor m_lent;
    std::optional<OwnPool> m_own;
    std::vector<Progress> m_progress;
};

}  // namespace rondo::cpu
