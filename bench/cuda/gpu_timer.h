#pragma once

#include <functional>
#include <memory>
#include <string>

#include "harness/cuda_check.h"

namespace rondo::bench {

std::string gpu_name();

/// Times work on a stream of its own with device events.
class GpuTimer {
public:
    using Work = std::function<void()>;

    GpuTimer();

    cudaStream_t stream() const { return m_stream.get(); }
    /// Microseconds for one call, after one to warm up.
    double rough(const Work& work) const;
    /// The better of the medians as plain calls and as a CUDA graph.
    double best(const Work& work) const;

private:
    double batch(const Work& work, int calls) const;
    double median(const Work& work) const;

    std::shared_ptr<CUstream_st> m_stream;
    std::shared_ptr<CUevent_st> m_begin, m_end;
};

}  // namespace rondo::bench
