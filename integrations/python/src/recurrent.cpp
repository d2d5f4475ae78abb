#include <nanobind/stl/optional.h>

#include <format>

#include "bindings.h"
#include "handle_pool.h"
#include "recurrent_options.h"
#include "rondo/error.h"
#include "tensor_reader.h"

namespace rondo::python {
namespace {

using namespace nb::literals;
using namespace recurrent;

/// Any recurrent operator, forward or backward: the Call says which.
struct AnyRecurrent : OperatorCore {
    using OperatorCore::deduce;
    using OperatorCore::OperatorCore;
    using OperatorCore::run;
    using OperatorCore::workspace_size;
};

/// Positions in the list of inputs, and in the list of their gradients.
constexpr size_t kX = 0, kHx = 1, kCx = 2, kLengths = 3, kResets = 4, kZoneoutMask = 5, kRandomState = 6,
                 kFirstWeight = 7;

/// A cell is a sequence of one step, whose x has no time axis.
TensorND with_time_axis(TensorND tensor) {
    TensorLayout& layout = tensor.layout;
    if (layout.ndim == 2)
        layout = {{1, layout[0], layout[1]}, {0, layout.stride[0], layout.stride[1]}, layout.dtype};
    return tensor;
}

/// Binds the inputs, which both passes take, and then whatever else a pass adds.
class RecurrentCall {
public:
    RecurrentCall(const nb::tuple& options, const nb::list& inputs, bool training, bool tf32)
        : m_fields(options),
          m_options(options),
          m_x(inputs[kX]),
          m_read(m_x),
          m_extras{.lengths = m_read("lengths", inputs[kLengths]),
                   .resets = m_read("resets", inputs[kResets]),
                   .zoneout_mask = m_read("zoneout_mask", inputs[kZoneoutMask]),
                   .random_state = m_read("random_state", inputs[kRandomState])},
          m_call{m_options.param(training, tf32), &m_extras} {
        bind(X, "x", m_x);
        const TensorLayout& x = m_tensors[X].layout;
        if (x[x.ndim - 1] != m_options.input_size) {
            throw Error(std::format("x: expected a last axis of input_size, {}, got {}", m_options.input_size,
                                    x[x.ndim - 1]));
        }
        bind(HX, "hx", inputs[kHx]);
        bind(CX, "cx", inputs[kCx]);
        bind_weights(WEIGHTS, inputs);
    }

    void bind(Role role, const char* name, nb::handle tensor) {
        if (!m_options.has_cell_state() && (role == CX || role == CY || role == DCX || role == DCY)) {
            if (tensor.is_none()) return;
            throw Error(std::format("{}: expected none for {}", name, m_options.mode));
        }
        const TensorND view = m_read(name, tensor);
        m_tensors[role] = role == X || role == DX ? with_time_axis(view) : view;
        m_call.bind(role, m_tensors[role]);
    }

    /// Takes the weights' part of a list of inputs or gradients.
    void bind_weights(Role role, const nb::list& tensors) {
        const auto members = m_options.weight_members();
        const size_t count = tensors.size() - kFirstWeight;
        if (count != m_options.sweeps() * members.size()) {
            throw Error(std::format("weights: expected {} tensors, got {}",
                                    m_options.sweeps() * members.size(), count));
        }
        RecurrentWeights& weights = role == WEIGHTS ? m_weights : m_weight_gradients;
        for (size_t index = 0; index < count; ++index) {
            const nb::object tensor = tensors[kFirstWeight + index];
            if (tensor.is_none()) continue;
            // Left empty if every weight is frozen, which skips their work.
            weights.layers.resize(m_options.sweeps());
            const auto& member = members[index % members.size()];
            weights.layers[index / members.size()].*member.tensor = m_read(member.name, tensor);
        }
        m_call.bind(role, weights);
    }

    void run(Pass pass) {
        HandleLease lease(m_read.device());
        auto& opr = lease.operator_for<AnyRecurrent>(pass, m_fields, m_tensors[X].layout);
        lease.run_with_workspace(m_x, opr.workspace_size(m_call),
                                 [&](Workspace workspace) { opr.run(m_call, workspace); });
    }

private:
    nb::handle m_fields;
    RecurrentOptions m_options;
    nb::object m_x;
    TensorReader m_read;
    RecurrentExtras m_extras;
    Call m_call;
    std::array<TensorND, ROLE_COUNT> m_tensors;
    RecurrentWeights m_weights, m_weight_gradients;
};

void forward(const nb::tuple& options, bool tf32, const nb::list& inputs, const nb::tuple& outputs) {
    const nb::handle reserve = outputs[3];
    RecurrentCall call(options, inputs, !reserve.is_none(), tf32);
    call.bind(Y, "y", outputs[0]);
    call.bind(HY, "hy", outputs[1]);
    call.bind(CY, "cy", outputs[2]);
    call.bind(RESERVE, "reserve", reserve);
    call.run(reserve.is_none() ? Pass::INFERENCE : Pass::TRAINING);
}

void backward(const nb::tuple& options, bool tf32, const nb::list& inputs, nb::handle reserve,
              const nb::tuple& incoming, const nb::list& gradients) {
    RecurrentCall call(options, inputs, true, tf32);
    call.bind(Y, "y", nb::none());
    call.bind(RESERVE, "reserve", reserve);
    call.bind(DY, "dy", incoming[0]);
    call.bind(DHY, "dhy", incoming[1]);
    call.bind(DCY, "dcy", incoming[2]);
    call.bind(DX, "dx", gradients[kX]);
    call.bind(DHX, "dhx", gradients[kHx]);
    call.bind(DCX, "dcx", gradients[kCx]);
    call.bind_weights(DWEIGHTS, gradients);
    call.run(Pass::BACKWARD);
}

/// It takes no tensor, because a compiler asks while it has only fake ones. A reserve's size depends on the
/// dtype only through its width.
size_t reserve_size(const nb::tuple& fields, size_t element_bytes, std::optional<int> gpu, size_t rows) {
    const RecurrentOptions options(fields);
    const DType wide = element_bytes == sizeof(double) ? DType(dtype::Float64()) : dtype::Float32();
    const TensorLayout x({1, rows, options.input_size}, element_bytes == 2 ? dtype::Float16() : wide);
    Call call{options.param(true, false)};
    call.bind(X, x);
    const HandleLease lease({gpu ? nb::device::cuda::value : nb::device::cpu::value, gpu.value_or(0)});
    return AnyRecurrent(lease.handle()).deduce(call, RESERVE)[0];
}

}  // namespace

void bind_recurrent(nb::module_& module) {
    module.def("recurrent", forward);
    module.def("recurrent_backward", backward);
    module.def("recurrent_reserve_size", reserve_size, "options"_a, "element_bytes"_a, "gpu"_a.none(),
               "rows"_a);
}

}  // namespace rondo::python
