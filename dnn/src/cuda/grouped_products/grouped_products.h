#pragma once

#include <optional>
#include <tuple>

#include "common/device/product_groups.h"
#include "cuda/context.h"
#include "cuda/grouped_products/division.h"
#include "cuda/memo.h"

namespace rondo::cuda {

/// Groups of products on Hopper's tensor cores. See grouped_products/job.h.
class GroupedProducts final : public ProductGroups {
public:
    explicit GroupedProducts(const Context& context);

    bool suit(const Matmul& largest, bool spare_copies) const override;
    size_t workspace_bytes(std::span<const Matmul> products) const override;
    void run(std::span<const GroupedProduct> products, Workspace workspace) const override;
    std::optional<double> cost_in_shares(const Matmul& product) const override;
    Shares run_in_shares(const Matmul& product, Workspace workspace) const override;

    /// A projection as one of a group, unless it is better run by itself.
    std::optional<GroupedProduct> as_grouped(const Matmul& product) const;

private:
    std::optional<grouped::Division> division_in_shares(const Matmul& product, size_t room) const;
    const std::vector<grouped::Division>& divisions_of(std::span<const GroupedProduct> products,
                                                       size_t room) const;
    void launch(std::span<const GroupedProduct> products, Workspace workspace) const;

    const Context& m_context;
    bool m_available;
    /// By format, room and size.
    mutable Memo<std::tuple<Format, size_t, std::vector<grouped::Size>>, std::vector<grouped::Division>>
        m_divisions;
    mutable Memo<std::tuple<Format, size_t, grouped::Size>, grouped::Division> m_divisions_in_shares;
};

}  // namespace rondo::cuda
