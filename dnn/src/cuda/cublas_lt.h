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
    /// See Primitives::prefers_ragged().
    static bool prefers_ragged(const Matmul& product);
    void run(const Matmul& product, Workspace workspace, cudaStream_t stream);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace rondo::cuda
