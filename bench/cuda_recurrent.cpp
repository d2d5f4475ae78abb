#include "bench/cuda_recurrent.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace rondo::bench {

using namespace recurrent;
using harness::AnyOperator;
using harness::CudnnRnn;
using harness::Tensor;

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

}  // namespace

/// A workload's tensors and Rondo's calls on them.
class CudaRecurrentBench::RondoRun {
public:
    RondoRun(Handle& handle, const Workload& workload, const ExecutionPolicy& policy) : m_handle(handle) {
        const Shape& shape = workload.shape;
        const TensorLayout x({shape.steps, shape.batch, shape.input}, workload.precision.dtype);
        m_passes.push_back(AnyOperator::forward(handle, workload.param()));
        draw(X, x, 1);
        draw(WEIGHTS, m_passes[0]->weight_layout(x), 1 / std::sqrt(shape.hidden));
        allocate_outputs(*m_passes[0]);
        draw(HX, arguments[HY].layout, 1);
        draw(CX, arguments[CY].layout, 1);
        if (workload.training) {
            for (const auto& [output, gradient] : {std::pair{Y, DY}, {HY, DHY}, {CY, DCY}})
                draw(gradient, arguments[output].layout, 1);
            m_passes.push_back(AnyOperator::backward(handle, workload.param()));
            allocate_outputs(*m_passes[1]);
        }
        m_call = arguments;
        if (!workload.training) prepare_weights();
        size_t bytes = 0;
        for (const auto& pass : m_passes) {
            pass->base().execution_policy() = policy;
            bytes = std::max(bytes, pass->workspace_bytes(m_call));
        }
        m_workspace = harness::make_bytes(handle, bytes);
    }

    void run() const {
        for (const auto& pass : m_passes) pass->exec(m_call, m_workspace.workspace());
    }

    std::string algorithm() const {
        const std::string first = m_passes.front()->base().last_algorithm();
        const std::string last = m_passes.back()->base().last_algorithm();
        return first == last ? first : first + "+" + last;
    }

    size_t scratch_bytes() const {
        return m_workspace.workspace().size + tensors.at(RESERVE).workspace().size;
    }

    harness::Arguments arguments;
    std::map<Role, Tensor> tensors;

private:
    void allocate(Role role, const TensorLayout& layout) {
        tensors[role] = Tensor(m_handle, layout);
        arguments[role] = tensors[role].view();
    }

    void draw(Role role, const TensorLayout& layout, double bound) {
        if (layout.ndim == 0) return;
        allocate(role, layout);
        tensors[role].fill_uniform(bound, m_random);
    }

    void allocate_outputs(const AnyOperator& pass) {
        pass.deduce(arguments);
        for (const Role role : pass.outputs()) allocate(role, arguments[role].layout);
    }

    void prepare_weights() {
        m_storage = harness::make_bytes(m_handle, m_passes[0]->prepared_bytes(arguments[X].layout));
        m_prepared = m_passes[0]->prepare(arguments[X].layout, arguments[WEIGHTS], m_storage.workspace());
        m_call.extras.prepared = m_prepared.get();
        m_call[WEIGHTS] = {};
    }

    Handle& m_handle;
    harness::Random m_random{1};
    std::vector<std::unique_ptr<AnyOperator>> m_passes;
    harness::Arguments m_call;
    Tensor m_workspace, m_storage;
    std::shared_ptr<const PreparedWeights> m_prepared;
};

CudaRecurrentBench::CudaRecurrentBench(std::map<std::string, std::string> winners, ExecutionPolicy policy)
    : m_handle(Handle::make_cuda(m_timer.stream())),
      m_cudnn(harness::make_cudnn(m_timer.stream())),
      m_winners(std::move(winners)),
      m_policy(std::move(policy)) {}

std::string CudaRecurrentBench::describe_machine() const {
    int device = 0;
    cudaDeviceProp properties{};
    harness::check(cudaGetDevice(&device));
    harness::check(cudaGetDeviceProperties(&properties, device));
    return fmt::format("{}, cuDNN {}", properties.name, cudnnGetVersion());
}

Measurement CudaRecurrentBench::measure(const Workload& workload) {
    const RondoRun rondo(*m_handle, workload, m_policy);
    const double time = m_timer.best([&] { rondo.run(); });
    Measurement row{workload, {rondo.algorithm(), time, rondo.scratch_bytes()}, {}};
    const auto peer = fastest_peer(workload, rondo.arguments, row.peer);
    for (const auto& [role, theirs] : peer->results()) {
        // A gradient that has vanished over a long sequence counts against the inputs' scale.
        const std::vector<double> expected = theirs.sample();
        const double floor = 0.01 * std::sqrt(expected.size());
        row.error =
            std::max(row.error, harness::relative_error(rondo.tensors.at(role).sample(), expected, floor));
    }
    return row;
}

std::unique_ptr<CudnnRnn> CudaRecurrentBench::fastest_peer(const Workload& workload,
                                                           const harness::Arguments& arguments, Side& side) {
    // One plain call can look this much worse than the same work in a graph.
    constexpr double kHopelessRatio = 4;
    constexpr double kLaunchMicroseconds = 200;
    std::unique_ptr<CudnnRnn> fastest;
    for (const Candidate& candidate : candidates(workload, m_winners[workload.key()])) {
        try {
            auto peer = std::make_unique<CudnnRnn>(m_cudnn.get(), *m_handle, workload.param(), arguments,
                                                   candidate.method);
            const auto run = [&] {
                peer->forward();
                if (workload.training) peer->backward();
            };
            if (fastest && m_timer.rough(run) > kHopelessRatio * side.microseconds + kLaunchMicroseconds)
                continue;
            const double time = m_timer.best(run);
            if (fastest && time >= side.microseconds) continue;
            side = {candidate.name, time, peer->scratch_bytes()};
            fastest = std::move(peer);
        } catch (const harness::CudnnRefusal&) {
            continue;
        }
    }
    if (!fastest) throw std::runtime_error("cuDNN has no algorithm for " + workload.key());
    return fastest;
}

}  // namespace rondo::bench
