#include <algorithm>
#include <format>

#include "bench/cpu/cpu_timer.h"
#include "bench/cpu/onednn_rnn.h"

namespace rondo::bench {
namespace {

struct Peer {
    std::string name;
    std::unique_ptr<OnednnRnn> rnn;
};

/// Under a 16-bit precision oneDNN may also use Float32, where that is faster or all that it has.
std::vector<Peer> peers_for(Onednn& onednn, Handle& handle, const Workload& workload,
                            const RecurrentRun& rondo) {
    const Shape& shape = workload.shape;
    std::vector<Peer> peers;
    const auto add = [&](const std::string& precision, DType dtype, uint32_t layers) {
        try {
            peers.push_back({std::format("oneDNN {}{}", precision, layers > 1 ? " stacked" : ""),
                             std::make_unique<OnednnRnn>(onednn, handle, workload, rondo.arguments,
                                                         OnednnRnn::Method{Onednn::type_of(dtype), layers})});
        } catch (const dnnl::error& error) {
            if (error.status != dnnl_unimplemented) throw;
        }
    };
    const auto add_both = [&](const std::string& precision, DType dtype) {
        add(precision, dtype, 1);
        if (shape.layers > 1 && shape.directions == 1 && shape.input == shape.hidden)
            add(precision, dtype, shape.layers);
    };
    add_both("f32", dtype::Float32());
    if (workload.precision.dtype != dtype::Float32())
        add_both(workload.precision.name, workload.precision.dtype);
    if (peers.empty()) throw std::runtime_error("oneDNN cannot run " + workload.key());
    return peers;
}

Measurement measure(Onednn& onednn, Handle& handle, const Workload& workload, const ExecutionPolicy& policy) {
    const RecurrentRun rondo(handle, workload, policy);
    const std::vector<Peer> peers = peers_for(onednn, handle, workload, rondo);
    std::vector<std::function<void()>> calls;
    calls.reserve(peers.size() + 1);
    for (const Peer& peer : peers) calls.emplace_back([&] { peer.rnn->run(); });
    calls.emplace_back([&] { rondo.run(); });
    const std::vector<double> times = best_times(calls);

    const auto least = std::min_element(times.begin(), times.end() - 1);
    const Peer& fastest = peers[least - times.begin()];
    Measurement row = rondo.measurement(times.back());
    row.peer = {fastest.name, *least, fastest.rnn->scratch_bytes()};
    row.error = rondo.distance_to(fastest.rnn->results());
    return row;
}

const Suite kSuite("cpu", "recurrent", [](const Options& options, Report& report) {
    const std::vector<Workload> workloads = workloads_of(options);
    const auto handle = Handle::make_cpu({.threads = options.threads});
    Onednn onednn(options);
    for (const Workload& workload : workloads)
        report.add(measure(onednn, *handle, workload, options.policy), workloads.size());
});

}  // namespace
}  // namespace rondo::bench
