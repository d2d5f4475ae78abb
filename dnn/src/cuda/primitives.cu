#include <vector>

#include "common/device/pointwise_primitives.h"
#include "cuda/bulk_cost.h"
#include "cuda/cublas_lt.h"
#include "cuda/grouped_products/grouped_products.h"
#include "cuda/plain_copies.h"
#include "cuda/platform.cuh"
#include "cuda/primitives.h"
#include "cuda/side_streams.h"
#include "cuda/split_product/split_product.h"
#include "cuda/thin_products/thin_products.h"

namespace rondo::cuda {
namespace {

class CudaPrimitives final : public PointwisePrimitives<Platform> {
public:
    explicit CudaPrimitives(Context& context)
        : PointwisePrimitives({&context}),
          m_context(context),
          m_split(context),
          m_groups(context),
          m_sides(context) {}

    DType storage_dtype(DType dtype) const override { return dtype; }
    size_t matmul_workspace_bytes(const Matmul& product) const override {
        const size_t to_split = m_split.workspace_bytes(product);
        return to_split != 0 ? to_split : CublasLt::workspace_bytes(product);
    }
    double matmul_cost(const Matmul& product) const override {
        return product_cost(product, m_context.multiprocessors);
    }
    double transfer_cost(size_t bytes) const override { return copy_cost(bytes, m_context.multiprocessors); }
    void matmul(const Matmul& product, Workspace workspace) override {
        if (!m_split.try_run(product, workspace, *this)) m_cublas.run(product, workspace, m_context.stream);
    }

    void transfer(std::span<const Transfer> transfers) override {
        constexpr int64_t kWorthALaunch = 1 << 19;
        int64_t plain_elements = 0;
        m_others.clear();
        for (const Transfer& transfer : transfers) {
            if (is_plain_copy(transfer)) {
                plain_elements += transfer.extent.elements();
            } else {
                m_others.push_back(transfer);
            }
        }
        if (!m_others.empty() && plain_elements < kWorthALaunch)
            return PointwisePrimitives::transfer(transfers);
        run_plain_copies(m_context, transfers);
        PointwisePrimitives::transfer(m_others);
    }

    bool is_thin(const Matmul& product) const override {
        return suits_thin(product) || m_groups.as_grouped(product);
    }
    bool prefers_ragged(const Matmul& product) const override {
        if (suits_thin(product)) return true;
        return product.a.dtype == DTypeEnum::Float32 ? m_split.prefers_ragged(product)
                                                     : CublasLt::prefers_ragged(product);
    }

    void run_together(std::span<const Matmul> products, std::span<const RowFold> folds,
                      Workspace workspace) override {
        ThinProducts thin(m_context);
        // A projection gains only from company.
        const bool may_group =
            products.size() > 1 &&
            !std::ranges::all_of(products, [&](const Matmul& product) { return suits_thin(product); });
        std::vector<GroupedProduct> group;
        // The blocks of products with few rows take longest, so they start first.
        for (const bool transposed : {false, true}) {
            for (const Matmul& product : products) {
                if (product.transpose_a != transposed) continue;
                if (const auto grouped = may_group ? m_groups.as_grouped(product) : std::nullopt) {
                    group.push_back(*grouped);
                } else if (!thin.take(product, static_cast<int>(products.size()))) {
                    matmul(product, workspace);
                }
            }
        }
        m_groups.run(group, workspace);
        for (const RowFold& fold : folds) {
            if (!thin.take(fold)) fold_rows(fold);
        }
        thin.launch();
    }

    const ProductGroups* groups() const override { return &m_groups; }

    bool has_branches() const override { return true; }
    void side_by_side(int branches, const std::function<void(int)>& work) override {
        m_sides.run(branches, work);
    }

private:
    bool suits_thin(const Matmul& product) const { return ThinProducts(m_context).suits(product); }

    const Context& m_context;
    CublasLt m_cublas;
    SplitProduct m_split;
    GroupedProducts m_groups;
    SideStreams m_sides;
    /// The transfers of a call that are no plain copies.
    std::vector<Transfer> m_others;
};

}  // namespace

std::unique_ptr<Primitives> make_primitives(Context& context) {
    return std::make_unique<CudaPrimitives>(context);
}

const void* any_kernel() { return reinterpret_cast<const void*>(for_each_kernel<PlanStep>); }

}  // namespace rondo::cuda
