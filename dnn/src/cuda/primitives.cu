#include <vector>

#include "common/device/pointwise_primitives.h"
#include "cuda/cublas_lt.h"
#include "cuda/plain_copies.h"
#include "cuda/platform.cuh"
#include "cuda/primitives.h"
#include "cuda/product_cost.h"
#include "cuda/side_streams.h"
#include "cuda/split_product/split_product.h"
#include "cuda/thin_products/thin_products.h"

namespace rondo::cuda {
namespace {

class CudaPrimitives final : public PointwisePrimitives<Platform> {
public:
    explicit CudaPrimitives(Context& context)
        : PointwisePrimitives({&context}), m_context(context), m_split(context), m_sides(context) {}

    DType storage_dtype(DType dtype) const override { return dtype; }
    size_t matmul_workspace_bytes(const Matmul& product) const override {
        const size_t to_split = m_split.workspace_bytes(product);
        return to_split != 0 ? to_split : CublasLt::workspace_bytes(product);
    }
    double matmul_cost(const Matmul& product) const override {
        return product_cost(product, m_context.multiprocessors);
    }
    void matmul(const Matmul& product, Workspace workspace) override {
        if (!m_split.try_run(product, workspace, *this)) m_cublas.run(product, workspace, m_context.stream);
    }

    void transfer(std::span<const Transfer> transfers) override {
        constexpr int64_t kWorthALaunch = 1 << 19;
        std::vector<Transfer> plain, others;
        int64_t plain_elements = 0;
        for (const Transfer& transfer : transfers) {
            const bool is_plain = is_plain_copy(transfer);
            (is_plain ? plain : others).push_back(transfer);
            if (is_plain) plain_elements += transfer.extent.elements();
        }
        if (!others.empty() && plain_elements < kWorthALaunch)
            return PointwisePrimitives::transfer(transfers);
        run_plain_copies(m_context, plain);
        PointwisePrimitives::transfer(others);
    }

    bool is_thin(const Matmul& product) const override { return ThinProducts(m_context).suits(product); }
    bool prefers_ragged(const Matmul& product) const override {
        if (is_thin(product)) return true;
        return product.a.dtype == DTypeEnum::Float32 ? m_split.prefers_ragged(product)
                                                     : CublasLt::prefers_ragged(product);
    }

    void run_together(std::span<const Matmul> products, std::span<const RowFold> folds,
                      Workspace workspace) override {
        ThinProducts thin(m_context);
        // The blocks of products with few rows take longest, so they start first.
        for (const bool transposed : {false, true}) {
            for (const Matmul& product : products) {
                if (product.transpose_a == transposed &&
                    !thin.take(product, static_cast<int>(products.size())))
                    matmul(product, workspace);
            }
        }
        for (const RowFold& fold : folds) {
            if (!thin.take(fold)) fold_rows(fold);
        }
        thin.launch();
    }

    bool has_branches() const override { return true; }
    void side_by_side(int branches, const std::function<void(int)>& work) override {
        m_sides.run(branches, work);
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
