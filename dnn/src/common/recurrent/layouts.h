// The layout that each argument should have, for deduction and for the checks alike.
#pragma once

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

const char* role_name(Role role);
bool is_output(const Problem& problem, Role role);

/// `storage` is the backend's, on which the reserve's size depends.
TensorLayout deduced_layout(const Problem& problem, const Call& call, Role role, DType storage);

/// Refuses any present argument, separate weight or extra whose layout does not fit the problem.
void check_layouts(const Problem& problem, const Call& call, DType storage);

}  // namespace rondo::recurrent
