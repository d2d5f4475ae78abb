#pragma once

#include "common/device/pointwise_primitives.h"
#include "naive/platform.h"

namespace rondo::naive {

/// Widens every tensor to Float64, so that only the final results are rounded.
class NaivePrimitives final : public PointwisePrimitives<Platform> {
public:
    NaivePrimitives() : PointwisePrimitives({}) {}

    DType storage_dtype(DType /*dtype*/) const override { return dtype::Float64(); }
    size_t matmul_workspace_bytes(const Matmul& /*product*/) const override { return 0; }
    void matmul(const Matmul& product, Workspace workspace) override;
};

}  // namespace rondo::naive
