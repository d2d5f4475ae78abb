#include "cpu/threads/own_pool.h"

#include "cpu/threads/backoff.h"

namespace rondo::cpu {

void OwnPool::run(size_t count, CpuOptions::Task task, void* data) {
    for (size_t index = 1; index < count; ++index) m_helpers[index - 1].offer(task, data, index);
    task(data, 0);
    for (size_t index = 1; index < count; ++index) m_helpers[index - 1].take_back();
    for (size_t index = 1; index < count; ++index) m_helpers[index - 1].wait();
}

OwnPool::Helper::~Helper() {
    m_state = kStopping;
    m_state.notify_one();
    m_thread.join();
}

void OwnPool::Helper::offer(CpuOptions::Task task, void* data, size_t index) {
    m_task = task;
    m_data = data;
    m_index = index;
    m_state = kOffered;
    m_state.notify_one();
}

void OwnPool::Helper::take_back() {
    if (m_state == kOffered && change(kOffered, kIdle)) m_task(m_data, m_index);
}

void OwnPool::Helper::wait() const {
    for (Backoff backoff; m_state != kIdle;) backoff.pause();
}

void OwnPool::Helper::serve() {
    while (m_state != kStopping) {
        for (Backoff backoff; m_state == kIdle && !backoff.is_tired();) backoff.pause();
        m_state.wait(kIdle);
        if (!change(kOffered, kRunning)) continue;
        m_task(m_data, m_index);
        m_state.store(kIdle, std::memory_order_release);
    }
}

}  // namespace rondo::cpu
