#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "api.h"
#include "rondo/handle.h"

namespace rondo::ort {

/// A session may run one kernel on many threads at once, and a handle serves one thread at a time. So each
/// call borrows a handle with its operators, which keep their plans for the next call.
template <class Operators>
class Workers {
public:
    explicit Workers(int threads) : m_threads(threads) {}

    /// Calls work(operators), which run on the pool of the session that `context` belongs to. Without a
    /// context they stay on this thread. A worker whose call throws is dropped.
    void lend(OrtKernelContext* context, const auto& work) {
        std::unique_ptr<Worker> worker = take();
        worker->current = context;
        work(worker->operators);
        const std::scoped_lock lock(m_mutex);
        m_idle.push_back(std::move(worker));
    }

private:
    /// The pool spins between a run's nodes, and takes a task back from a thread that is asleep.
    static constexpr double kForkCost = 0.8;

    struct Worker {
        explicit Worker(int threads)
            : handle(Handle::make_cpu({.threads = threads,
                                       .parallel_for = std::bind_front(&Worker::parallel_for, this),
                                       .fork_cost = kForkCost})),
              operators(handle.get()) {}

        void parallel_for(size_t count, CpuOptions::Task task, void* data) const {
            if (current != nullptr) return Ort::KernelContext(current).ParallelFor(task, count, 0, data);
            for (size_t index = 0; index < count; ++index) task(data, index);
        }

        OrtKernelContext* current = nullptr;
        std::unique_ptr<Handle> handle;
        Operators operators;
    };

    std::unique_ptr<Worker> take() {
        const std::scoped_lock lock(m_mutex);
        if (m_idle.empty()) return std::make_unique<Worker>(m_threads);
        std::unique_ptr<Worker> worker = std::move(m_idle.back());
        m_idle.pop_back();
        return worker;
    }

    int m_threads;
    std::mutex m_mutex;
    std::vector<std::unique_ptr<Worker>> m_idle;
};

}  // namespace rondo::ort
