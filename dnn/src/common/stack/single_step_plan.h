#pragma once

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// Runs a cell operator as the sequence of one step that `main` plans, with its reserve in the workspace.
/// Forward copies `gates` out of the reserve. Backward rebuilds the reserve from `gates`, or else by
/// `replay`.
std::unique_ptr<RecurrentPlan> make_single_step_plan(Primitives& primitives, const Problem& problem,
                                                     std::unique_ptr<RecurrentPlan> main,
                                                     std::unique_ptr<RecurrentPlan> replay);

}  // namespace rondo::recurrent
