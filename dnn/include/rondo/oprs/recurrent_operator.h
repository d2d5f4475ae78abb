#pragma once

#include <array>
#include <memory>
#include <type_traits>
#include <variant>
#include <vector>

#include "rondo/oprs/base.h"
#include "rondo/oprs/recurrent_weights.h"
#include "rondo/param.h"
#include "rondo/tensor.h"

namespace rondo {

/// The optional inputs of a sequence operator. Give the same ones to deduction, the size queries, forward
/// and backward; only exec reads the pointers.
struct RecurrentExtras {
    /// Int32 [N], each from 0 to T.
    TensorND lengths = {};
    /// Bool or Uint8 [T, N]: nonzero where a new segment starts at that step.
    TensorND resets = {};
    /// [LD, T, N, P], or [T, N, P] when LD is 1: 1 takes the new h, 0 keeps the old.
    TensorND zoneout_mask = {};
    /// Int64 [2]: seed and offset. Advance the offset to draw new masks.
    TensorND random_state = {};
    /// Takes the place of the weights argument, which is then absent. Inference only.
    const PreparedWeights* prepared = nullptr;
};

namespace recurrent {

/// What an argument means. A leading D marks a gradient.
// clang-format off
enum Role : uint8_t {
    X, HX, CX, WEIGHTS, Y, HY, CY, RESERVE,
    DX, DHX, DCX, DWEIGHTS, DY, DHY, DCY,
    WEIGHT_IH, BIAS_IH, WEIGHT_HH, BIAS_HH, GATES,
    DWEIGHT_IH, DBIAS_IH, DWEIGHT_HH, DBIAS_HH,
    ROLE_COUNT
};
// clang-format on

template <Role... roles>
struct Inputs {};
template <Role... roles>
struct Outputs {};

using AnyParam = std::variant<param::RNN, param::GRU, param::LSTM, param::LayerNormLSTM, param::RNNCell,
                              param::GRUCell, param::LSTMCell>;

/// One call's arguments by role. A role that the operator does not have stays null.
struct Call {
    AnyParam param;
    const RecurrentExtras* extras = nullptr;
    std::array<const TensorLayout*, ROLE_COUNT> layouts = {};
    std::array<void*, ROLE_COUNT> pointers = {};
    const std::vector<LayerWeights>* separate_weights = nullptr;
    const std::vector<LayerWeights>* separate_dweights = nullptr;

    void bind(Role role, const TensorLayout& layout) { layouts[role] = &layout; }
    void bind(Role role, const TensorND& tensor) {
        layouts[role] = &tensor.layout;
        pointers[role] = tensor.raw_ptr();
    }
    void bind(Role role, const RecurrentWeights& weights) {
        bind(role, weights.flat);
        if (!weights.layers.empty())
            (role == WEIGHTS ? separate_weights : separate_dweights) = &weights.layers;
    }
};

/// The part of every recurrent operator that does not depend on its argument list.
class RONDO_API OperatorCore : public OperatorBase {
public:
    explicit OperatorCore(Handle* handle);
    ~OperatorCore() override;

protected:
    TensorLayout deduce(const Call& call, Role output) const;
    size_t workspace_size(const Call& call);
    std::vector<AlgorithmInfo> algorithms(const Call& call) const;
    void run(const Call& call, Workspace workspace);

    std::vector<LayerWeights> split(const AnyParam& param, const TensorLayout& x, const TensorND& flat) const;
    size_t prepared_size(const AnyParam& param, const TensorLayout& x) const;
    std::shared_ptr<const PreparedWeights> prepare(const Call& call, Workspace storage, GateOrder order);

private:
    class Planner;
    std::unique_ptr<Planner> m_planner;
};

template <class Param, class InputRoles, class OutputRoles>
class Operator;

/// Every method takes the inputs and then the outputs, in the order of their roles.
template <class ParamType, Role... in, Role... out>
class Operator<ParamType, Inputs<in...>, Outputs<out...>> : public OperatorCore {
    template <Role>
    using Layout = TensorLayout;
    template <Role role>
    using Tensor = std::conditional_t<role == WEIGHTS || role == DWEIGHTS, RecurrentWeights, TensorND>;

public:
    using Param = ParamType;
    static constexpr size_t NR_INPUTS = sizeof...(in);
    static constexpr size_t NR_OUTPUTS = sizeof...(out);
    static constexpr std::array<Role, NR_INPUTS + NR_OUTPUTS> ROLES = {in..., out...};

    using OperatorCore::OperatorCore;

    Param& param() { return m_param; }
    const Param& param() const { return m_param; }

    /// Fills every output. Clear those you do not want before the size queries, and their work is skipped.
    void deduce_layout(const Layout<in>&... inputs, Layout<out>&... outputs,
                       const RecurrentExtras& extras = {}) const {
        const TensorLayout absent;
        const Call call = make_call(extras, inputs..., (static_cast<void>(out), absent)...);
        const std::array deduced{deduce(call, out)...};
        size_t next = 0;
        ((outputs = deduced[next++]), ...);
    }

    size_t get_workspace_in_bytes(const Layout<in>&... inputs, const Layout<out>&... outputs,
                                  const RecurrentExtras& extras = {}) {
        return workspace_size(make_call(extras, inputs..., outputs...));
    }

    /// The backend's table in order, with each entry's cost or its reason to refuse.
    std::vector<AlgorithmInfo> get_all_algorithms_info(const Layout<in>&... inputs,
                                                       const Layout<out>&... outputs,
                                                       const RecurrentExtras& extras = {}) const {
        return algorithms(make_call(extras, inputs..., outputs...));
    }

    void exec(const Tensor<in>&... inputs, const Tensor<out>&... outputs, Workspace workspace,
              const RecurrentExtras& extras = {}) {
        run(make_call(extras, inputs..., outputs...), workspace);
    }

private:
    Call make_call(const RecurrentExtras& extras, const auto&... arguments) const {
        Call call{m_param, &extras};
        size_t next = 0;
        (call.bind(ROLES[next++], arguments), ...);
        return call;
    }

    Param m_param;
};

/// Adds the queries about weights and reserve. Each takes the layout of x, for its width and dtype.
template <class Param, class InputRoles, class OutputRoles>
class SequenceForward : public Operator<Param, InputRoles, OutputRoles> {
public:
    using Operator<Param, InputRoles, OutputRoles>::Operator;

    /// The flat form's layout. The size queries take it for either form.
    TensorLayout deduce_weight_layout(const TensorLayout& x) const { return this->deduce(about(x), WEIGHTS); }

    size_t get_reserve_size_in_bytes(const TensorLayout& x) const {
        return this->deduce(about(x), RESERVE)[0];
    }

    /// Views of each matrix inside flat weights or their gradient.
    std::vector<LayerWeights> split_weights(const TensorLayout& x, const TensorND& flat) const {
        return this->split(this->param(), x, flat);
    }

    size_t get_prepared_size_in_bytes(const TensorLayout& x) const {
        return this->prepared_size(this->param(), x);
    }

    /// Copies the weights into `storage`, in stream order. Keep the storage for as long as the result is
    /// used.
    std::shared_ptr<const PreparedWeights> prepare_weights(const TensorLayout& x,
                                                           const RecurrentWeights& weights, Workspace storage,
                                                           GateOrder order = GateOrder::RONDO) {
        Call call = about(x);
        call.bind(WEIGHTS, weights);
        return this->prepare(call, storage, order);
    }

private:
    Call about(const TensorLayout& x) const {
        Call call{this->param()};
        call.bind(X, x);
        return call;
    }
};

}  // namespace recurrent
}  // namespace rondo
