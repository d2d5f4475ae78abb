#pragma once

#include <nanobind/nanobind.h>

namespace rondo::python {

void bind_recurrent(nanobind::module_& module);
void bind_layer_norm(nanobind::module_& module);

}  // namespace rondo::python
