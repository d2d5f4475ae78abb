#include "common/device/pointwise_primitives.h"
#include "common/memory_plan.h"
#include "cuda/cublas_lt.h"
#include "cuda/platform.cuh"
#include "cuda/primitives.h"
#include "cuda/side_streams.h"
#include "cuda/split_product.h"

namespace rondo::cuda {
namespace {

class CudaPrimitives final : public PointwisePrimitives<Platform> {
public:
    explicit CudaPrimitives(Context& context)
        : PointwisePrimitives({&context}), m_context(context), m_split(context), m_sides(context) {}

    DType storage_dtype(DType dtype) const override { return dtype; }
    size_t matmul_workspace_bytes(int64_t result_elements) const override {
        return CublasLt::workspace_bytes(result_elements);
    }
    void matmul(const Matmul& product, Workspace workspace) override {
        if (!m_split.try_run(product, workspace, *this)) m_cublas.run(product, workspace, m_context.stream);
    }

    void side_by_side(int branches, Workspace whole, const BranchWork& work) override {
        const size_t share = whole.size / branches / MemoryPlan::kAlignment * MemoryPlan::kAlignment;
        m_sides.run(branches, [&](int branch) { work(branch, {whole.raw_ptr + branch * share, share}); });
    }

private:
    const Context& m_context;
    CublasLt m_cublas;
    SplitProduct m_split;
    SideStreams m_sides;
};

}  // namespace

std::unique_ptr<Primitives> make_primitives(Context& context) {
    return std::make_unique<CudaPrimitives>(context);
}

const void* any_kernel() { return reinterpret_cast<const void*>(for_each_kernel<PlanStep>); }

}  // namespace rondo::cuda
