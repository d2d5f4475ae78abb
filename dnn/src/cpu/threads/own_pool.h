#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "rondo/handle.h"

namespace rondo::cpu {

/// The pool of a handle that was lent none. Task i goes to the same thread at every call, so that its data
/// stays in that core's cache. The caller never waits for a thread to wake: it takes the task back.
class OwnPool {
public:
    explicit OwnPool(int helpers) : m_helpers(helpers) {}

    /// `count` is at most one more than the helpers.
    void run(size_t count, CpuOptions::Task task, void* data);

private:
    class alignas(128) Helper {
    public:
        Helper() : m_thread([this] { serve(); }) {}
        ~Helper();

        void offer(CpuOptions::Task task, void* data, size_t index);
        /// Runs the offered task here unless the helper has begun it.
        void take_back();
        void wait() const;

    private:
        enum State : int { kIdle, kOffered, kRunning, kStopping };

        void serve();
        bool change(State from, State to) { return m_state.compare_exchange_strong(from, to); }

        std::atomic<State> m_state = kIdle;
        CpuOptions::Task m_task = nullptr;
        void* m_data = nullptr;
        size_t m_index = 0;
        std::thread m_thread;
    };

    std::vector<Helper> m_helpers;
};

}  // namespace rondo::cpu
