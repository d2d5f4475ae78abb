#pragma once

#include "common/device/product_groups.h"
#include "cuda/context.h"
#include "cuda/grouped_products/division.h"

namespace rondo::cuda::grouped {

inline int terms_of(const GroupedProduct& grouped) { return grouped.second_a ? 2 : 1; }
Size size_of(const GroupedProduct& grouped);

/// Gathers the arguments of a group's two kernels.
class Launcher {
public:
    /// The shares of a depth go to the workspace, and the second kernel adds them.
    static Launcher adding_shares(Workspace workspace) { return Launcher(workspace.raw_ptr); }
    /// Each share goes to its own step of the outlet.
    static Launcher keeping_shares() { return Launcher(nullptr); }

    void add(const GroupedProduct& grouped, const Division& division);
    void launch(const Context& context, Format format) const;

private:
    explicit Launcher(std::byte* free) : m_free(free) {}

    /// What the first kernel writes: the outlet itself, or partial sums that follow those of `earlier`
    /// columns.
    Target route(const Outlet& outlet, int rows, int columns, int count, std::byte* partials, int earlier);

    MultiplyJob m_multiply;
    AddJob m_add;
    int m_terms = 0;
    /// Where the next partial sums go. Null if there are none to add.
    std::byte* m_free;
};

}  // namespace rondo::cuda::grouped
