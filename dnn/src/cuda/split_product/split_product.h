#pragma once

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// Float32 products at full accuracy on Hopper's tensor cores, as three products of Float16 parts.
class SplitProduct {
public:
    explicit SplitProduct(const Context& context);

    /// 0 for a product that it leaves to cuBLASLt.
    size_t workspace_bytes(const Matmul& product) const;
    /// See Primitives::prefers_ragged().
    bool prefers_ragged(const Matmul& product) const;
    /// Runs the product and returns true, unless cuBLASLt would be faster.
    bool try_run(const Matmul& product, Workspace workspace, Primitives& primitives) const;

private:
    bool takes(const Matmul& product) const;

    const Context& m_context;
    bool m_available;
};

}  // namespace rondo::cuda
