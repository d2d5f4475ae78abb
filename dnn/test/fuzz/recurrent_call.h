// A recurrent scenario in the form of a layer operator's call, so that one fuzzer serves both.
#pragma once

#include "common/layer_checker.h"

namespace rondo::test {

/// Forward and then, if `with_backward`, backward. The reserve is part of the workspace.
CallMaker recurrent_call(const AnyParam& param, bool with_backward);
NamedArguments named_arguments(const Scenario& scenario);

}  // namespace rondo::test
