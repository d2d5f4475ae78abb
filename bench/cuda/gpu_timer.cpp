#include "bench/cuda/gpu_timer.h"

#include <algorithm>
#include <vector>

#include "harness/graph.h"

namespace rondo::bench {

using harness::check;

std::string gpu_name() {
    int device = 0;
    cudaDeviceProp properties{};
    check(cudaGetDevice(&device));
    check(cudaGetDeviceProperties(&properties, device));
    return properties.name;
}

GpuTimer::GpuTimer() : m_stream(harness::make_stream()) {
    for (auto* owner : {&m_begin, &m_end}) {
        cudaEvent_t event = nullptr;
        check(cudaEventCreate(&event));
        owner->reset(event, cudaEventDestroy);
    }
}

double GpuTimer::batch(const Work& work, int calls) const {
    check(cudaEventRecord(m_begin.get(), stream()));
    for (int call = 0; call < calls; ++call) work();
    check(cudaEventRecord(m_end.get(), stream()));
    check(cudaEventSynchronize(m_end.get()));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, m_begin.get(), m_end.get()));
    return milliseconds * 1e3 / calls;
}

double GpuTimer::rough(const Work& work) const {
    batch(work, 1);
    return batch(work, 1);
}

double GpuTimer::median(const Work& work) const {
    constexpr double kBatchMicroseconds = 1e3;
    constexpr double kBudgetMicroseconds = 15e3;
    const double once = batch(work, 1);
    const int calls = std::max(static_cast<int>(kBatchMicroseconds / once), 1);
    std::vector<double> times(std::clamp(static_cast<int>(kBudgetMicroseconds / (calls * once)), 3, 11));
    for (double& time : times) time = batch(work, calls);
    std::ranges::sort(times);
    return times[times.size() / 2];
}

double GpuTimer::best(const Work& work) const {
    batch(work, 1);
    const double eager = median(work);
    const harness::Graph graph(stream(), work);
    const Work replay = [&] { graph.launch(stream()); };
    batch(replay, 1);
    return std::min(eager, median(replay));
}

}  // namespace rondo::bench
