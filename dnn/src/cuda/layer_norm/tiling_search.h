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

    /// `aligned` is false if the pointers turn out to rule out vectors.
    const void* kernel(int elements, bool aligned = true) const {
        const Form plain =
            aligned && problem.dtype.size(problem.width) % kVectorBytes == 0 ? Form::ALIGNED : Form::RAGGED;
        const Form form = problem.has_addend || placement == RowPlacement::SPLIT ? Form::GENERAL : plain;
        return (backward ? backward_kernel : forward_kernel)(problem.dtype, elements, form);
    }
};

struct CostedTiling {
    Tiling tiling;
    double microseconds;
};

/// The cheapest tiling; none if a row does not fit on chip.
std::optional<CostedTiling> best_tiling(const Context& context, const Request& request);

}  // namespace rondo::cuda::row_norm
