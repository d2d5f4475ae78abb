#include "common/recurrent/describe.h"

#include <cmath>
#include <limits>

#include "common/fail.h"

namespace rondo::recurrent {
namespace {

using param::Activation;
using param::ActivationKind;

constexpr uint32_t kMostLayers = 1024;
constexpr size_t kMostWidth = size_t{1} << 24;
constexpr size_t kMostStepsOrRows = std::numeric_limits<int32_t>::max();
/// Keeps every byte count far from overflow.
constexpr double kMostElements = 0x1p42;

void require_range(const char* name, size_t value, size_t least, size_t most) {
    if (value < least || value > most) fail("{}: expected {} to {}, got {}", name, least, most, value);
}

float probability(const char* name, float value) {
    if (!(value >= 0 && value <= 1)) fail("{}: expected a probability from 0 to 1, got {}", name, value);
    return value;
}

int coefficient_count(ActivationKind kind) {
    using enum ActivationKind;
    if (kind == AFFINE || kind == SCALED_TANH || kind == HARD_SIGMOID) return 2;
    return kind == LEAKY_RELU || kind == THRESHOLDED_RELU || kind == ELU ? 1 : 0;
}

Activation resolved(const char* name, const Activation& given, const Activation& otherwise) {
    const int count = coefficient_count(expect_known(name, given.kind, ActivationKind::SOFTPLUS));
    if (!std::isfinite(given.alpha) || !std::isfinite(given.beta)) {
        fail("{}: expected finite coefficients, got {} and {}", name, given.alpha, given.beta);
    }
    if (count < 1 && given.alpha != 0) fail("{}: this kind takes no alpha, got {}", name, given.alpha);
    if (count < 2 && given.beta != 0) fail("{}: this kind takes no beta, got {}", name, given.beta);
    return given.kind == ActivationKind::DEFAULT ? otherwise : given;
}

void set_activation(Problem& problem, Activation CellOptions::* role, const char* name,
                    const Activation& first, const char* second_name, const Activation& second) {
    if (problem.directions == 1 && second != Activation{}) {
        fail("{}: it is the second direction's, and bidirectional is false", second_name);
    }
    problem.options[0].*role = resolved(name, first, problem.options[0].*role);
    problem.options[1].*role = resolved(second_name, second, problem.options[0].*role);
}

void set_nonlinearity(Problem& problem, param::NonlineMode mode) {
    using enum ActivationKind;
    constexpr ActivationKind kKinds[] = {IDENTITY, RELU, TANH, SIGMOID};
    const ActivationKind kind =
        kKinds[static_cast<size_t>(expect_known("nonlineMode", mode, param::NonlineMode::SIGMOID))];
    for (CellOptions& options : problem.options) options.candidate.kind = kind;
}

void set_gate_activations(Problem& problem, const auto& param) {
    set_activation(problem, &CellOptions::gate, "gate_activation", param.gate_activation,
                   "reverse_gate_activation", param.reverse_gate_activation);
    set_activation(problem, &CellOptions::candidate, "candidate_activation", param.candidate_activation,
                   "reverse_candidate_activation", param.reverse_candidate_activation);
}

void set_lstm_options(Problem& problem, const auto& param) {
    require_range("proj_size", param.proj_size, 0, kMostWidth);
    if (!(param.cell_clip_min <= param.cell_clip_max)) {
        fail("cell_clip_min: expected at most cell_clip_max ({}), got {}", param.cell_clip_max,
             param.cell_clip_min);
    }
    problem.proj_size = param.proj_size;
    problem.peephole = param.peephole;
    for (CellOptions& options : problem.options) {
        options.input_forget = param.input_forget;
        options.cell_min = param.cell_clip_min;
        options.cell_max = param.cell_clip_max;
    }
    set_gate_activations(problem, param);
    set_activation(problem, &CellOptions::cell, "cell_activation", param.cell_activation,
                   "reverse_cell_activation", param.reverse_cell_activation);
}

CellKind gru_kind(bool linear_before_reset) {
    return linear_before_reset ? CellKind::GRU : CellKind::RESET_BEFORE_GRU;
}

void set_cell(Problem& problem, const param::RNNCell& param) { set_nonlinearity(problem, param.nonlineMode); }
void set_cell(Problem& problem, const param::GRUCell& param) {
    problem.cell = gru_kind(param.linear_before_reset);
}
void set_cell(Problem& problem, const param::LSTMCell& /*param*/) { problem.cell = CellKind::LSTM; }

void set_cell(Problem& problem, const param::RNN& param) {
    if (param.nonlineMode != param::NonlineMode::IDENTITY &&
        param.activation.kind != ActivationKind::DEFAULT) {
        fail("activation: set either it or nonlineMode, not both");
    }
    set_nonlinearity(problem, param.nonlineMode);
    set_activation(problem, &CellOptions::candidate, "activation", param.activation, "reverse_activation",
                   param.reverse_activation);
}

void set_cell(Problem& problem, const param::GRU& param) {
    problem.cell = gru_kind(param.linear_before_reset);
    set_gate_activations(problem, param);
}

void set_cell(Problem& problem, const param::LSTM& param) {
    problem.cell = CellKind::LSTM;
    set_lstm_options(problem, param);
}

void set_cell(Problem& problem, const param::LayerNormLSTM& param) {
    if (!(param.eps > 0 && std::isfinite(param.eps)))
        fail("eps: expected a positive number, got {}", param.eps);
    problem.cell = CellKind::LAYER_NORM_LSTM;
    set_lstm_options(problem, param);
    for (CellOptions& options : problem.options) options.eps = param.eps;
}

void set_masks(Problem& problem, const auto& param, const RecurrentExtras& extras) {
    using param::MaskMode;
    const MaskMode mode = expect_known("mask_mode", param.mask_mode, MaskMode::NONE);
    const bool draws = mode == MaskMode::FOLLOW_FWD_MODE ? param.fwd_mode == param::FwdMode::TRAINING
                                                         : mode == MaskMode::DRAW;
    const float dropout = probability("dropout", param.dropout);
    const bool has_mask = is_present(&extras.zoneout_mask.layout);
    if (has_mask && !draws)
        fail("zoneout_mask: masks are off, so it would be ignored; set mask_mode to DRAW");
    problem.dropout = draws && problem.layers > 1 ? dropout : 0;
    problem.zoneout = probability("zoneout", param.zoneout);
    problem.masks_zoneout = has_mask || (draws && problem.zoneout > 0);
}

void set_sequence(Problem& problem, const auto& param, const Call& call) {
    const TensorLayout& x = *call.layouts[X];
    if (x.ndim != 3) fail("x: expected [T, N, I], got {}", x.to_string());
    require_range("num_layers", param.num_layers, 1, kMostLayers);
    require_range("hidden_size", param.hidden_size, 1, kMostWidth);
    require_range("T of x", x[0], 0, kMostStepsOrRows);
    const bool training =
        expect_known("fwd_mode", param.fwd_mode, param::FwdMode::INFERENCE) == param::FwdMode::TRAINING;
    if (problem.backward && !training) fail("fwd_mode: expected TRAINING, since INFERENCE saves no reserve");
    problem.sums_directions =
        expect_known("merge", param.merge, param::MergeMode::SUM) == param::MergeMode::SUM;
    if (param.reverse && param.bidirectional)
        fail("reverse: it is for one direction, and bidirectional is true");
    if (problem.sums_directions && !param.bidirectional)
        fail("merge: SUM joins two directions, and bidirectional is false");
    if (!(param.clip > 0)) fail("clip: expected a positive bound or infinity, got {}", param.clip);

    const RecurrentExtras extras = call.extras != nullptr ? *call.extras : RecurrentExtras{};
    problem.steps = x[0];
    problem.hidden_size = param.hidden_size;
    problem.layers = param.num_layers;
    problem.directions = param.bidirectional ? 2 : 1;
    problem.reverse = param.reverse;
    problem.bias = param.bias;
    for (CellOptions& options : problem.options) options.clip = param.clip;
    set_cell(problem, param);
    set_masks(problem, param, extras);
    problem.has_lengths = is_present(&extras.lengths.layout);
    problem.has_resets = is_present(&extras.resets.layout);
    problem.prepared = extras.prepared != nullptr;
    if (problem.prepared && training) fail("prepared: prepared weights are for fwd_mode INFERENCE");
    problem.has_reserve = problem.backward || (training && is_present(call.layouts[RESERVE]));
    problem.wants_y = !problem.backward && is_present(call.layouts[Y]);
    problem.wants_dw = is_present(call.layouts[DWEIGHTS]) || call.separate_dweights != nullptr;
}

void refuse_extras(const RecurrentExtras& extras) {
    for (const TensorND* extra :
         {&extras.lengths, &extras.resets, &extras.zoneout_mask, &extras.random_state}) {
        if (is_present(&extra->layout)) fail("extras: a single-step operator takes none");
    }
    if (extras.prepared != nullptr)
        fail("prepared: use the sequence operator with T = 1 for prepared weights");
}

void set_single_step(Problem& problem, const auto& param, const Call& call) {
    const TensorLayout& x = *call.layouts[X];
    const TensorLayout& weight = *call.layouts[WEIGHT_IH];
    if (x.ndim != 2) fail("x: expected [N, I], got {}", x.to_string());
    refuse_extras(*call.extras);
    set_cell(problem, param);
    const size_t gates = problem.shape().gates;
    if (weight.ndim != 2 || weight[0] % gates != 0)
        fail("weight_ih: expected [{}·H, I], got {}", gates, weight.to_string());
    require_range("H of weight_ih", weight[0] / gates, 1, kMostWidth);

    const auto bias_rows = [&](Role role) -> int64_t {
        const TensorLayout& bias = *call.layouts[role];
        return bias.ndim == 2 && bias[0] == x[0] ? x[0] : 1;
    };
    problem.single_step = true;
    problem.hidden_size = weight[0] / gates;
    problem.input_bias_rows = bias_rows(BIAS_IH);
    problem.recurrent_bias_rows = bias_rows(BIAS_HH);
    problem.has_reserve = is_present(call.layouts[GATES]);
    for (const Role role : {DWEIGHT_IH, DBIAS_IH, DWEIGHT_HH, DBIAS_HH})
        problem.wants_dw |= is_present(call.layouts[role]);
}

void set_precision(Problem& problem, param::ComputeMode mode, DType dtype) {
    using param::ComputeMode;
    if (dtype.category() != DTypeCategory::FLOAT) fail("x: expected a float dtype, got {}", dtype.name());
    problem.dtype = dtype;
    problem.tf32 = expect_known("compute_mode", mode, ComputeMode::TF32) == ComputeMode::TF32;
    if (problem.tf32 && dtype != dtype::Float32())
        fail("compute_mode: TF32 is for Float32, got {}", dtype.name());
    if (mode == ComputeMode::FLOAT32 && dtype.size() != 2)
        fail("compute_mode: FLOAT32 is for 16-bit dtypes, got {}", dtype.name());
}

void check_total_size(const Problem& problem) {
    const auto width =
        static_cast<double>(problem.input_size + 2 * problem.state_size() + problem.gates_width());
    const double rows =
        static_cast<double>(std::max<int64_t>(problem.steps, 1) * problem.batch + problem.gates_width());
    if (problem.sweeps() * rows * width > kMostElements) {
        fail("x: T = {} and N = {} with this param need more than 2^42 elements", problem.steps,
             problem.batch);
    }
}

template <class Param>
constexpr bool kIsSequence = requires(Param param) { param.fwd_mode; };

}  // namespace

std::string operator_name(const Call& call) {
    constexpr const char* kNames[] = {"RNN",     "GRU",     "LSTM",    "LayerNormLSTM",
                                      "RNNCell", "GRUCell", "LSTMCell"};
    static_assert(std::size(kNames) == std::variant_size_v<AnyParam>);
    return kNames[call.param.index()] + std::string(is_backward(call) ? "Backward" : "");
}

bool is_training(const AnyParam& any) {
    return std::visit(
        []<class Param>(const Param& param) {
            if constexpr (kIsSequence<Param>) return param.fwd_mode == param::FwdMode::TRAINING;
            return false;
        },
        any);
}

Problem describe(const Call& call) {
    const TensorLayout& x = *call.layouts[X];
    Problem problem;
    problem.backward = is_backward(call);
    problem.wants_dx = is_present(call.layouts[DX]);
    std::visit(
        [&]<class Param>(const Param& param) {
            if constexpr (kIsSequence<Param>) {
                set_sequence(problem, param, call);
            } else {
                set_single_step(problem, param, call);
            }
            set_precision(problem, param.compute_mode, x.dtype);
        },
        call.param);
    require_range("N of x", x[x.ndim - 2], 0, kMostStepsOrRows);
    require_range("I of x", x[x.ndim - 1], 1, kMostWidth);
    problem.batch = x[x.ndim - 2];
    problem.input_size = x[x.ndim - 1];
    check_total_size(problem);
    return problem;
}

}  // namespace rondo::recurrent
