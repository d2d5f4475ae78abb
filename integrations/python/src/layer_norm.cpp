#include "rondo/oprs/layer_norm.h"

#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "handle_pool.h"
#include "tensor_reader.h"

namespace rondo::python {
namespace {

/// `options` has the fields of LayerNormOptions in rondo/torch/_layer_norm.py.
param::LayerNorm to_param(const nb::tuple& options, const TensorLayout& x) {
    const auto [axes, eps] = nb::cast<std::pair<size_t, float>>(options);
    const TensorShape row(std::span(x.shape, x.ndim).last(std::min(axes, x.ndim)));
    return {.eps = eps, .normalized_dim = axes, .normalized_size = row.total_nr_elems()};
}

/// `first` has the shape of x.
template <class Operator>
void run(Pass pass, const nb::tuple& options, nb::handle x, const TensorReader& read, const TensorND& first,
         const auto&... others) {
    HandleLease lease(read.device());
    auto& opr = lease.operator_for<Operator>(pass, options, first.layout);
    opr.param() = to_param(options, first.layout);
    lease.run_with_workspace(x, opr.get_workspace_in_bytes(first.layout, others.layout...),
                             [&](Workspace workspace) { opr.exec(first, others..., workspace); });
}

void forward(const nb::tuple& options, const nb::list& inputs, const nb::tuple& outputs) {
    const nb::object x = inputs[0];
    const TensorReader read(x);
    run<LayerNorm>(outputs[1].is_none() ? Pass::INFERENCE : Pass::TRAINING, options, x, read, read("x", x),
                   read("weight", inputs[1]), read("bias", inputs[2]), read("y", outputs[0]),
                   read("mean", outputs[1]), read("rstd", outputs[2]));
}

void backward(const nb::tuple& options, const nb::list& inputs, const nb::tuple& statistics, nb::handle dy,
              const nb::list& gradients) {
    const nb::object x = inputs[0];
    const TensorReader read(x);
    run<LayerNormBackward>(Pass::BACKWARD, options, x, read, read("dy", dy), read("x", x),
                           read("weight", inputs[1]), read("mean", statistics[0]),
                           read("rstd", statistics[1]), read("dx", gradients[0]),
                           read("dweight", gradients[1]), read("dbias", gradients[2]));
}

}  // namespace

void bind_layer_norm(nb::module_& module) {
    module.def("layer_norm", forward);
    module.def("layer_norm_backward", backward);
}

}  // namespace rondo::python
