#pragma once

#include <span>

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// Whether a transfer has one dtype, rows without gaps and no mask.
bool is_plain_copy(const Transfer& transfer);

/// Runs those that are, at the speed of memory, however their rows are aligned.
void run_plain_copies(const Context& context, std::span<const Transfer> transfers);

}  // namespace rondo::cuda
