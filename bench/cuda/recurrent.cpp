#include <algorithm>
#include <print>

#include "bench/cuda/gpu_timer.h"
#include "bench/recurrent_run.h"
#include "harness/cudnn_rnn.h"

namespace rondo::bench {

using harness::CudnnRnn;

namespace {

struct Candidate {
    std::string name;
    CudnnRnn::Method method;
};

/// Under TF32, "+FMA" is plain float32 arithmetic, which is sometimes faster.
std::vector<Candidate> candidates(const Workload& workload, const std::string& winner) {
    // Beyond this batch PERSIST_DYNAMIC compiles for seconds and then loses.
    constexpr uint32_t kMostDynamicBatch = 4;
    std::vector<Candidate> all;
    for (const auto& [name, algorithm] :
         {std::pair<std::string, cudnnRNNAlgo_t>{"STANDARD", CUDNN_RNN_ALGO_STANDARD},
          {"PERSIST_STATIC", CUDNN_RNN_ALGO_PERSIST_STATIC},
          {"PERSIST_STATIC_SMALL_H", CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H},
          {"PERSIST_DYNAMIC", CUDNN_RNN_ALGO_PERSIST_DYNAMIC}}) {
        if (algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC && workload.shape.batch > kMostDynamicBatch) continue;
        all.push_back({name, {algorithm, workload.precision.tf32}});
        if (workload.precision.tf32) all.push_back({name + "+FMA", {algorithm, false}});
    }
    if (!winner.empty())
        std::erase_if(all, [&](const Candidate& candidate) {
            return candidate.name != winner && candidate.name != "STANDARD";
        });
    return all;
}

/// Some of cuDNN's algorithms accept shapes that they then get wrong.
bool same_output(CudnnRnn& first, CudnnRnn& second, const Precision& precision) {
    const double distance = harness::relative_error(first.results().at(recurrent::Y).sample(),
                                                    second.results().at(recurrent::Y).sample());
    return distance <= 2 * harness::accuracy_bound(precision.dtype, precision.tf32);
}

/// Times Rondo and cuDNN on the same data.
class CudaRecurrentBench {
public:
    explicit CudaRecurrentBench(const Options& options);

    Measurement measure(const Workload& workload);

private:
    /// One plain call's time where that is hopeless beside `to_beat`, and else the best time.
    double time_rival(const GpuTimer::Work& work, double to_beat) const;
    std::unique_ptr<harness::CudnnRnn> fastest_peer(const Workload& workload,
                                                    const harness::Arguments& arguments, Side& side);

    GpuTimer m_timer;
    std::unique_ptr<Handle> m_handle;
    harness::Owned<cudnnHandle_t> m_cudnn;
    /// Where it names cuDNN's best for a workload, only that and STANDARD are tried.
    std::map<std::string, std::string> m_winners;
    const Options& m_options;
};

CudaRecurrentBench::CudaRecurrentBench(const Options& options)
    : m_handle(Handle::make_cuda(m_timer.stream())),
      m_cudnn(harness::make_cudnn(m_timer.stream())),
      m_options(options) {
    if (!options.winners.empty()) m_winners = read_winners(options.winners);
}

Measurement CudaRecurrentBench::measure(const Workload& workload) {
    RecurrentRun rondo(*m_handle, workload, m_options.policy);
    const auto run = [&] { rondo.run(); };
    Measurement row = rondo.measurement(m_timer.best(run));
    if (workload.shape.has_peer() && !m_options.skips_peer)
        row.error = rondo.distance_to(fastest_peer(workload, rondo.arguments, row.peer)->results());
    if (m_options.all_algorithms)
        row.forced = rondo.try_algorithms(row.rondo, [&] { return time_rival(run, row.rondo.microseconds); });
    return row;
}

double CudaRecurrentBench::time_rival(const GpuTimer::Work& work, double to_beat) const {
    // One plain call can look this much worse than the same work in a graph.
    constexpr double kHopelessRatio = 4;
    constexpr double kLaunchMicroseconds = 200;
    const double rough = m_timer.rough(work);
    return rough > kHopelessRatio * to_beat + kLaunchMicroseconds ? rough : m_timer.best(work);
}

std::unique_ptr<CudnnRnn> CudaRecurrentBench::fastest_peer(const Workload& workload,
                                                           const harness::Arguments& arguments, Side& side) {
    std::unique_ptr<CudnnRnn> fastest;
    for (const Candidate& candidate : candidates(workload, m_winners[workload.key()])) {
        try {
            auto peer = std::make_unique<CudnnRnn>(m_cudnn.get(), *m_handle, workload.param(), arguments,
                                                   candidate.method);
            const auto run = [&] {
                peer->forward();
                if (workload.training) peer->backward();
            };
            const double time = fastest ? time_rival(run, side.microseconds) : m_timer.best(run);
            if (fastest && time >= side.microseconds) continue;
            if (fastest && !same_output(*peer, *fastest, workload.precision)) {
                std::println("cuDNN's {} disagrees with its {} on {}, and is left out", candidate.name,
                             side.algorithm, workload.key());
                continue;
            }
            side = {candidate.name, time, peer->scratch_bytes()};
            fastest = std::move(peer);
        } catch (const harness::CudnnRefusal&) {
            continue;
        }
    }
    if (!fastest) throw std::runtime_error("cuDNN has no algorithm for " + workload.key());
    return fastest;
}

const Suite kSuite("cuda", "recurrent", [](const Options& options, Report& report) {
    const std::vector<Workload> workloads = workloads_of(options);
    CudaRecurrentBench bench(options);
    std::println("{}, cuDNN {}", gpu_name(), cudnnGetVersion());
    for (const Workload& workload : workloads) report.add(bench.measure(workload), workloads.size());
});

}  // namespace
}  // namespace rondo::bench
