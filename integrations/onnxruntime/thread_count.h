#pragma once

#include "api.h"

namespace rondo::ort {

/// The size of the session's pool. A plugin cannot ask for it, so the provider's option `threads` repeats it.
int thread_count(Ort::ConstSessionOptions options);

}  // namespace rondo::ort
