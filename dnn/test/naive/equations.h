#pragma once

#include "common/backend_test.h"

namespace rondo::test {

/// y, hy and cy of a sequence operator, written straight from docs/recurrent.md, one row at a time.
/// It shares no code with the library, whose backends all share their cells. It cannot draw masks.
Values forward_by_the_equations(const Scenario& scenario);

}  // namespace rondo::test
