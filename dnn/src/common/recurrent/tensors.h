// From a call's arguments to the views that plans work on.
#pragma once

#include "common/memory_check.h"
#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// Adds all of a call's memory to `check`, and refuses weights, lengths or a random state that cannot serve.
/// The layouts have passed check_layouts.
void check_memory(MemoryCheck& check, const Problem& problem, const Call& call, Backend& backend);

Tensors collect_tensors(const Problem& problem, const Call& call);

}  // namespace rondo::recurrent
