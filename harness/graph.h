#pragma once

#include <functional>
#include <memory>

#include "harness/cuda_check.h"

namespace rondo::harness {

inline std::shared_ptr<CUstream_st> make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return {stream, cudaStreamDestroy};
}

/// What `work` puts on a stream, captured for replay.
class Graph {
public:
    Graph(cudaStream_t stream, const std::function<void()>& work,
          cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed) {
        cudaGraph_t graph = nullptr;
        check(cudaStreamBeginCapture(stream, mode));
        try {
            work();
        } catch (...) {
            if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
            throw;
        }
        check(cudaStreamEndCapture(stream, &graph));
        const std::shared_ptr<CUgraph_st> owner(graph, cudaGraphDestroy);
        cudaGraphExec_t executable = nullptr;
        check(cudaGraphInstantiate(&executable, graph, 0));
        m_executable.reset(executable, cudaGraphExecDestroy);
    }

    void launch(cudaStream_t stream) const { check(cudaGraphLaunch(m_executable.get(), stream)); }

private:
    std::shared_ptr<CUgraphExec_st> m_executable;
};

}  // namespace rondo::harness
