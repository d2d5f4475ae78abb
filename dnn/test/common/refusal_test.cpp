// Bad input gives an Error that names the cause, and nothing is written.
#include <cmath>

#include "common/checker.h"

namespace rondo::test {
namespace {

class Refusals {
public:
    Refusals(Handle& handle, const AnyParam& param, Sizes sizes)
        : m_handle(handle), m_param(param), m_placed(handle, make_scenario(param, sizes)) {
        m_placed.plan(m_placed.forward);
        if (m_placed.backward.op) m_placed.plan(m_placed.backward);
    }

    struct Call {
        AnyParam param;
        Arguments arguments;
        Workspace workspace;
        ExecutionPolicy policy = {};

        TensorND& operator[](Role role) { return arguments[role]; }
        param::LSTM& lstm() { return std::get<param::LSTM>(param); }
    };

    void expect(std::initializer_list<std::string> message, const std::function<void(Call&)>& spoil,
                bool backward = false) {
        Call call{m_param, m_placed.arguments,
                  (backward ? m_placed.backward : m_placed.forward).workspace.workspace()};
        spoil(call);
        const auto op = backward ? AnyOperator::backward(m_handle, call.param)
                                 : AnyOperator::forward(m_handle, call.param);
        op->base().execution_policy() = call.policy;
        const auto before = contents();
        EXPECT_TRUE(refuses([&] { op->exec(call.arguments, call.workspace); }, message));
        EXPECT_TRUE(contents() == before) << *message.begin();
    }

private:
    static Scenario make_scenario(const AnyParam& param, Sizes sizes) {
        Random random(1);
        return random_scenario(param, sizes, dtype::Float32(), random);
    }

    std::vector<std::vector<std::byte>> contents() const {
        std::vector<std::vector<std::byte>> all{m_placed.forward.workspace.bytes(),
                                                m_placed.backward.workspace.bytes()};
        for (const auto& [role, tensor] : m_placed.tensors) all.push_back(tensor.bytes());
        return all;
    }

    Handle& m_handle;
    AnyParam m_param;
    PlacedScenario m_placed;
};

using Call = Refusals::Call;

Refusals lstm_refusals(Handle& handle) {
    return {handle, param::LSTM{.num_layers = 2, .hidden_size = 4}, {3, 2, 5}};
}
TensorLayout floats(const TensorShape& shape) { return {shape, dtype::Float32()}; }

TEST_P(EveryBackend, RefusesWrongLayouts) {
    Refusals lstm = lstm_refusals(*m_handle);
    lstm.expect({"LSTM: x: expected [T, N, I]", "[6, 5]"},
                [](Call& call) { call[X].layout = floats({6, 5}); });
    lstm.expect({"x: expected a float dtype, got Int32"},
                [](Call& call) { call[X].layout.dtype = dtype::Int32(); });
    lstm.expect({"at most 7 axes"}, [](Call& call) { call[X].layout.ndim = 9; });
    lstm.expect({"hx: expected Float32 [2, 2, 4], got Float32 [1, 2, 4]"},
                [](Call& call) { call[HX].layout = floats({1, 2, 4}); });
    lstm.expect({"cy: expected Float32", "Float16"},
                [](Call& call) { call[CY].layout.dtype = dtype::Float16(); });
    lstm.expect({"weights: expected 336 elements"}, [](Call& call) { call[WEIGHTS].layout = floats({335}); });
    lstm.expect({"weights: expected contiguous"},
                [](Call& call) { call[WEIGHTS].layout = call[WEIGHTS].layout.dimshuffle({1, 0}); });
    lstm.expect({"weights: expected exactly one"}, [](Call& call) { call[WEIGHTS] = {}; });
    lstm.expect({"y: expected a last stride of 1"}, [](Call& call) { call[Y].layout.stride[2] = 2; });
    lstm.expect({"y: expected strides under which no two elements meet"},
                [](Call& call) { call[Y].layout.stride[0] = 4; });
    lstm.expect({"reserve: expected at least"}, [](Call& call) { --call[RESERVE].layout[0]; });
    lstm.expect(
        {"LSTMBackward: reserve: expected at least", "got 0"}, [](Call& call) { call[RESERVE] = {}; }, true);
    lstm.expect(
        {"dy: expected Float32 [3, 2, 4]"}, [](Call& call) { call[DY].layout = floats({2, 3, 4}); }, true);
    lstm.expect({"lengths: expected Int32 [2]"}, [](Call& call) {
        call.arguments.extras.lengths = {call[X].raw_ptr(), {{2}, dtype::Int64()}};
    });
    lstm.expect({"resets: expected Bool [3, 2]"}, [](Call& call) {
        call.arguments.extras.resets = {call[X].raw_ptr(), {{2, 3}, dtype::Bool()}};
    });
    lstm.expect({"zoneout_mask: expected Float32 [2, 3, 2, 4]"},
                [](Call& call) { call.arguments.extras.zoneout_mask = call[DY]; });

    Refusals cell(*m_handle, param::LSTMCell{}, {1, 1, 5, 3});
    cell.expect({"LSTMCell: hx: expected Float32 [1, 3], got Float32 [3, 3]"},
                [](Call& call) { call[HX].layout = floats({3, 3}); });
    cell.expect({"weight_ih: expected [4·H, I]"},
                [](Call& call) { call[WEIGHT_IH].layout = floats({10, 5}); });
    cell.expect({"weight_hh: expected Float32 [12, 3], got absent"},
                [](Call& call) { call[WEIGHT_HH] = {}; });
    cell.expect({"bias_ih: expected Float32 [1, 12]"},
                [](Call& call) { call[BIAS_IH].layout = floats({2, 12}); });
    cell.expect({"extras: a single-step operator takes none"},
                [](Call& call) { call.arguments.extras.lengths = call[X]; });
}

TEST_P(EveryBackend, RefusesSizesThatOverflow) {
    Refusals lstm = lstm_refusals(*m_handle);
    lstm.expect({"T of x"}, [](Call& call) { call[X].layout[0] = size_t{1} << 62; });
    lstm.expect({"more than 2^42 elements"},
                [](Call& call) { call[X].layout[0] = call[X].layout[1] = size_t{1} << 30; });
    lstm.expect({"x: ", "overflows"}, [](Call& call) { call[X].layout.stride[0] = ptrdiff_t{1} << 62; });
    lstm.expect({"hidden_size: expected 1 to"}, [](Call& call) { call.lstm().hidden_size = ~0U; });
    lstm.expect({"num_layers: expected 1 to 1024, got 0"}, [](Call& call) { call.lstm().num_layers = 0; });
}

TEST_P(EveryBackend, RefusesParamsThatItCannotHonour) {
    using Kind = param::ActivationKind;
    Refusals lstm = lstm_refusals(*m_handle);
    lstm.expect({"dropout: expected a probability", "1.5"}, [](Call& call) { call.lstm().dropout = 1.5F; });
    lstm.expect({"zoneout: expected a probability"}, [](Call& call) { call.lstm().zoneout = NAN; });
    lstm.expect({"random_state: expected Int64 [2]"}, [](Call& call) { call.lstm().dropout = 0.5F; });
    lstm.expect({"clip: expected a positive"}, [](Call& call) { call.lstm().clip = 0; });
    lstm.expect({"cell_clip_min"}, [](Call& call) { call.lstm().cell_clip_min = NAN; });
    lstm.expect({"merge: SUM"}, [](Call& call) { call.lstm().merge = param::MergeMode::SUM; });
    lstm.expect({"reverse:"}, [](Call& call) { call.lstm().reverse = call.lstm().bidirectional = true; });
    lstm.expect({"gate_activation: this kind takes no alpha"},
                [](Call& call) { call.lstm().gate_activation = {Kind::TANH, 2}; });
    lstm.expect({"reverse_cell_activation"},
                [](Call& call) { call.lstm().reverse_cell_activation = {Kind::RELU}; });
    lstm.expect({"compute_mode: FLOAT32 is for 16-bit"},
                [](Call& call) { call.lstm().compute_mode = param::ComputeMode::FLOAT32; });
    lstm.expect({"fwd_mode: expected 0 to 1, got 7"},
                [](Call& call) { call.lstm().fwd_mode = param::FwdMode{7}; });
    lstm.expect(
        {"fwd_mode: expected TRAINING"}, [](Call& call) { call.lstm().fwd_mode = param::FwdMode::INFERENCE; },
        true);
    lstm.expect({"execution_policy: expected one of", "\"fastest\""},
                [](Call& call) { call.policy.algorithm = "fastest"; });
    lstm.expect({"no algorithm can run this", "the limit is 64"},
                [](Call& call) { call.policy.workspace_limit = 64; });
}

TEST_P(EveryBackend, RefusesWrongMemory) {
    const auto shifted = [](const TensorND& tensor, int bytes) {
        return static_cast<std::byte*>(tensor.raw_ptr()) + bytes;
    };
    Refusals lstm = lstm_refusals(*m_handle);
    lstm.expect({"x: expected a pointer", "null"}, [](Call& call) { call[X].reset_ptr(nullptr); });
    lstm.expect({"y: expected a pointer aligned to 4"},
                [&](Call& call) { call[Y].reset_ptr(shifted(call[Y], 2)); });
    lstm.expect({"reserve: expected a pointer aligned to 16"},
                [&](Call& call) { call[RESERVE].reset_ptr(shifted(call[RESERVE], 4)); });
    lstm.expect({"workspace: expected at least"}, [](Call& call) { --call.workspace.size; });
    lstm.expect({"workspace: expected a pointer"}, [](Call& call) { call.workspace.raw_ptr = nullptr; });
    lstm.expect({"overlaps", "hy", "cy"}, [](Call& call) { call[CY] = call[HY]; });
    lstm.expect({"overlaps", "hy", "hx"}, [](Call& call) { call[HY] = call[HX]; });
    lstm.expect({"overlaps", "y", "workspace"},
                [](Call& call) { call[Y].reset_ptr(call.workspace.raw_ptr + 64); });
    lstm.expect(
        {"overlaps", "dx", "reserve"}, [](Call& call) { call[DX].reset_ptr(call[RESERVE].raw_ptr()); }, true);
    lstm.expect({"x: expected", "memory"},
                [](Call& call) { call[X].reset_ptr(reinterpret_cast<void*>(0x100)); });

    Refusals inference(*m_handle, inferring(param::LSTM{.hidden_size = 4}), {3, 2, 5});
    inference.expect({"overlaps", "hy", "hx"}, [&](Call& call) { call[HY].reset_ptr(shifted(call[HX], 4)); });
    inference.expect({"overlaps", "hy", "cx"}, [](Call& call) { call[HY] = call[CX] = call[HX]; });
}

TEST_P(EveryBackend, RefusesWeightsThatAreNotThisModels) {
    Scenario scenario =
        random_scenario(inferring(param::GRU{.hidden_size = 4}), {3, 2, 5}, dtype::Float32(), m_random);
    scenario.placement.prepared = true;
    PlacedScenario placed(*m_handle, scenario);
    placed.plan(placed.forward);
    const Arguments& given = placed.arguments;
    const auto gru = m_handle->create_operator<GRU>();
    const auto exec = [&](const RecurrentWeights& weights, const RecurrentExtras& extras) {
        gru->exec(given[X], {}, weights, given[Y], {}, {}, placed.forward.workspace.workspace(), extras);
    };
    gru->param() = {.hidden_size = 4, .fwd_mode = param::FwdMode::INFERENCE};
    const std::vector<LayerWeights> layers =
        gru->split_weights(given[X].layout, placed.tensors.at(WEIGHTS).view());
    EXPECT_TRUE(
        refuses([&] { exec(std::vector{layers[0], layers[0]}, {}); }, {"weights: expected 1 entries"}));
    EXPECT_TRUE(refuses([&] { exec(std::vector{LayerWeights{layers[0].weight_ih}}, {}); },
                        {"weights[0].weight_hh: expected Float32 [12, 4]"}));
    gru->param().bias = false;
    EXPECT_TRUE(refuses([&] { exec(layers, {}); }, {"weights[0].bias_ih: expected none"}));
    EXPECT_TRUE(
        refuses([&] { exec({}, given.extras); }, {"prepared: these weights were prepared for another"}));
}

TEST_P(EveryBackend, ReportsALengthPastTheSequence) {
    Scenario scenario = random_scenario(param::GRU{.hidden_size = 4}, {3, 2, 5}, dtype::Float32(), m_random);
    for (const double length : {4.0, -1.0}) {
        scenario.lengths = {{2}, dtype::Int32(), {1, length}};
        PlacedScenario placed(*m_handle, scenario);
        EXPECT_TRUE(refuses([&] { placed.run_all(); }, {"lengths"}));
        EXPECT_NO_THROW(m_handle->synchronize());
        for (const auto& [role, tensor] : placed.tensors) EXPECT_TRUE(tensor.guards_intact());
    }
}

}  // namespace
}  // namespace rondo::test
