#include "cpu/threads/threads.h"

#include <system_error>

#include "common/fail.h"

namespace rondo::cpu {

Threads::Threads(const CpuOptions& options)
    : m_count(options.threads), m_fork_cost(options.fork_cost), m_lent(options.parallel_for) {
    constexpr int kMostThreads = 1024;
    if (m_count < 1 || m_count > kMostThreads)
        fail("threads: expected 1 to {}, got {}", kMostThreads, m_count);
    if (!(m_fork_cost > 0)) fail("fork_cost: expected more than 0, got {}", m_fork_cost);
    m_progress = std::vector<Progress>(m_count);
    try {
        if (!m_lent) m_own.emplace(m_count - 1);
    } catch (const std::system_error& error) {
        fail("threads: cannot start {}: {}", m_count - 1, error.what());
    }
}

}  // namespace rondo::cpu
