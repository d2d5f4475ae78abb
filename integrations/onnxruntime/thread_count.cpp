#include "thread_count.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <set>

namespace rondo::ort {
namespace {

/// The runtime's default pool has a thread per physical core. Only the cores open to this process can help.
int physical_cores() {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof(allowed), &allowed);
    std::set<int> first_siblings;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        int first = cpu;
        std::ifstream(text("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list")) >> first;
        first_siblings.insert(first);
    }
    return std::max(static_cast<int>(first_siblings.size()), 1);
}

}  // namespace

int thread_count(Ort::ConstSessionOptions options) {
    constexpr int kMostThreads = 1024;
    const std::string given = options.GetConfigEntryOrDefault("ep.rondoexecutionprovider.threads", "0");
    const char* const end = given.data() + given.size();
    int threads = -1;
    if (std::from_chars(given.data(), end, threads).ptr != end || threads < 0)
        fail(kProviderName, ": threads: expected a whole number from 0 up, got '", given, "'");
    return std::min(threads != 0 ? threads : physical_cores(), kMostThreads);
}

}  // namespace rondo::ort
