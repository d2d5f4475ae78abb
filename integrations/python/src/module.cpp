#include <nanobind/nanobind.h>

#include "rondo/error.h"

namespace nb = nanobind;

NB_MODULE(_native, module) {
    module.attr("version") = RONDO_VERSION;
    module.attr("built_with_cuda") = static_cast<bool>(RONDO_WITH_CUDA);
    const nb::exception<rondo::Error> error(module, "Error", PyExc_RuntimeError);
}
