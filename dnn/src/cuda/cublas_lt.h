#pragma once

#include <memory>

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// Matrix products through cuBLASLt, remembering its choice for each shape.
class CublasLt {
public:
    CublasLt();
    ~CublasLt();

    /// Room to split the sum of a product with a small result.
    static size_t workspace_bytes(const Matmul& product);
    /// Left to itself, cuBLASLt splits a long depth too little and fills the GPU with tiles that are too
    /// small.
    static int depth_shares(const Matmul& product, int multiprocessors);
    /// With several `shares` of the depth, c gets the result of each, one below another.
    void run(Matmul product, Workspace workspace, cudaStream_t stream, int shares = 1);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace rondo::cuda
