#pragma once

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// Float32 products at full accuracy on Hopper's tensor cores. Each value is split into three BFloat16 parts,
/// which have Float32's range, and the six products that matter are added up.
class SplitProduct {
public:
    explicit SplitProduct(const Context& context);

    /// Runs the product and returns true, unless plain Float32 arithmetic would be faster.
    bool try_run(const Matmul& product, Workspace workspace, Primitives& primitives) const;

private:
    const Context& m_context;
};

}  // namespace rondo::cuda
