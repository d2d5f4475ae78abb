#include <dlfcn.h>

namespace {

/// The module's suites register themselves. If it cannot load, asking for one says that its peer is missing.
/// The result is kept because a tail call would make dlopen search libc's run path and not this program's.
[[gnu::used]] const bool kLoaded = dlopen("librondo-bench-cpu.so", RTLD_NOW) != nullptr;

}  // namespace
