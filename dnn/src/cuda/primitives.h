#pragma once

#include <memory>

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

std::unique_ptr<Primitives> make_primitives(Context& context);

/// A kernel to ask about the code that the driver loaded.
const void* any_kernel();

}  // namespace rondo::cuda
