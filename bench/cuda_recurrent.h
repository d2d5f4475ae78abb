#pragma once

#include "bench/gpu_timer.h"
#include "bench/report.h"
#include "harness/cudnn_rnn.h"

namespace rondo::bench {

/// Times Rondo and cuDNN on the same data.
class CudaRecurrentBench {
public:
    /// Where `winners` names cuDNN's best for a workload, only that and STANDARD are tried.
    CudaRecurrentBench(std::map<std::string, std::string> winners, ExecutionPolicy policy);

    std::string describe_machine() const;
    Measurement measure(const Workload& workload);

private:
    class RondoRun;

    std::unique_ptr<harness::CudnnRnn> fastest_peer(const Workload& workload,
                                                    const harness::Arguments& arguments, Side& side);

    GpuTimer m_timer;
    std::unique_ptr<Handle> m_handle;
    harness::Owned<cudnnHandle_t> m_cudnn;
    std::map<std::string, std::string> m_winners;
    ExecutionPolicy m_policy;
};

}  // namespace rondo::bench
