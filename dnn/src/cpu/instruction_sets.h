#pragma once

#include <string>

#include "cpu/kernels.h"

namespace rondo::cpu {

/// The best that this processor runs if the name is empty. Throws if it cannot run the named ones.
const Kernels& kernels_for(const std::string& instruction_set);

}  // namespace rondo::cpu
