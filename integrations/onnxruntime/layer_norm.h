#pragma once

#include "kernel.h"

namespace rondo::ort {

std::unique_ptr<Kernel> make_layer_norm_kernel(const Node& node, int threads);

}  // namespace rondo::ort
