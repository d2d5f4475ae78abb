#include "bindings.h"
#include "pytorch.h"
#include "rondo/error.h"

NB_MODULE(_native, module) {
    using namespace rondo::python;
    module.attr("version") = RONDO_VERSION;
    module.attr("built_with_cuda") = static_cast<bool>(RONDO_WITH_CUDA);
    const nb::exception<rondo::Error> error(module, "Error", PyExc_RuntimeError);
    error.attr("__module__") = "rondo";

    module.def("connect_to_pytorch", pytorch::connect);
    bind_recurrent(module);
    bind_layer_norm(module);
}
