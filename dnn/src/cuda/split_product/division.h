#pragma once

#include <optional>

#include "common/device/primitives.h"
#include "common/memory_plan.h"
#include "cuda/split_product/job.h"

namespace rondo::cuda::split {

/// How a product is divided, and what of the workspace that takes.
struct Division {
    bool streams_b;
    int streamed_lines, packed_lines;
    int width, parts;
    /// A depth whose image would not fit is taken in several passes, each of which adds to the result.
    int pass_slabs = 0;
    /// The slabs of a pass that one block sums. Several shares leave partial results to be folded.
    int share_slabs = 0;
    Region partials = {}, image = {};
    double cost = 0;

    int streamed_tiles() const { return ceil_div(streamed_lines, kTileLines); }
    int packed_tiles() const { return ceil_div(packed_lines, width); }
    Image image_at(std::byte* data) const { return {data, packed_tiles() * width, parts}; }
    size_t bytes() const { return image.offset + image.bytes; }
};

/// Whether a is ragged, and faster to read as it lies than to copy first.
bool spares_a_copy(const Matmul& product);

/// The fastest division within `room` bytes, unless cuBLASLt would be faster.
std::optional<Division> divide(const Matmul& product, int multiprocessors, size_t room);

}  // namespace rondo::cuda::split
