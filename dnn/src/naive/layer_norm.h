#pragma once

#include "common/layer_norm/problem.h"

namespace rondo::naive {

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm();
std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward();

}  // namespace rondo::naive
