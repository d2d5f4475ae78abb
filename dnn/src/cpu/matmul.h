#pragma once

#include "common/device/primitives.h"
#include "cpu/context.h"

namespace rondo::cpu {

size_t multiply_workspace_bytes(const Context& context, int64_t result_elements);

/// c is Float32, or Float64 beside Float64 operands. The workspace starts on a cache line, and has at least
/// the size for one result element.
void multiply(Context& context, const Matmul& product, Workspace workspace);

}  // namespace rondo::cpu
