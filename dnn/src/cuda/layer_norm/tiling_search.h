#pragma once

#include <optional>

#include "cuda/layer_norm/tiling.h"
#include "cuda/layers.h"

namespace rondo::cuda::row_norm {

struct Request {
    Problem problem;
    bool backward;
    RowPlacement placement;
    /// Each group has a row of dweight and dbias in the workspace.
    int64_t most_groups;
    /// Link::GRID needs room there too.
    bool allows_grid_link = true;

    int lanes() const { return kVectorBytes / static_cast<int>(problem.dtype.size()); }
    bool is_ragged() const { return problem.width % lanes() != 0; }

    /// `vectorized` is false if the pointers turn out to rule out vectors.
    const void* kernel(const Tiling& tiling, bool vectorized = true) const {
        const bool general = !vectorized || problem.has_addend || tiling.link == Link::PASSES;
        const Form form = general ? Form::GENERAL : tiling.link == Link::NONE ? Form::PLAIN : Form::LINKED;
        return (backward ? backward_kernel : forward_kernel)(problem.dtype, tiling.elements, form);
    }
};

struct CostedTiling {
    Tiling tiling;
    double microseconds;
};

/// The cheapest tiling; none if a row does not fit on chip.
std::optional<CostedTiling> best_tiling(const Context& context, const Request& request);

}  // namespace rondo::cuda::row_norm
