#pragma once

#include <cuda.h>

#include <span>

namespace rondo::cuda {

/// Describes a tensor to Hopper's copy engine, innermost axis first, for boxes whose rows are 128 bytes and
/// swizzled. `byte_strides` leaves out the innermost axis. What lies outside the extents reads as zero.
CUtensorMap make_tensor_map(void* data, size_t element_bytes, std::span<const cuuint64_t> extents,
                            const cuuint64_t* byte_strides, cuuint32_t box_rows, bool rounds_to_tf32 = false);

}  // namespace rondo::cuda
