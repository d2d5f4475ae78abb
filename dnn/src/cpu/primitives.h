#pragma once

#include "cpu/matmul.h"
#include "cpu/platform.h"

namespace rondo::cpu {

/// Widens 16-bit tensors to Float32, since processors have no arithmetic that is both narrower and exact.
class CpuPrimitives final : public PointwisePrimitives<Platform> {
public:
    explicit CpuPrimitives(Context& context) : PointwisePrimitives({&context}), m_context(context) {}

    DType storage_dtype(DType dtype) const override { return real_dtype(dtype); }
    size_t matmul_workspace_bytes(const Matmul& product) const override {
        return multiply_workspace_bytes(m_context, product.m * product.n);
    }
    void matmul(const Matmul& product, Workspace workspace) override {
        multiply(m_context, product, workspace);
    }

private:
    Context& m_context;
};

}  // namespace rondo::cpu
