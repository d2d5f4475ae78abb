#pragma once

#include <array>
#include <vector>

#include "common/algorithm.h"
#include "common/cells/cell.h"
#include "common/device/primitives.h"
#include "rondo/oprs/recurrent_operator.h"

namespace rondo::recurrent {

enum class CellKind : uint8_t { RNN, GRU, RESET_BEFORE_GRU, LSTM, LAYER_NORM_LSTM };

/// All that fixes the weights' shapes.
struct Model {
    CellKind cell = CellKind::RNN;
    DType dtype;
    int64_t input_size = 0;
    int64_t hidden_size = 0;
    int64_t proj_size = 0;
    int layers = 1;
    int directions = 1;
    bool sums_directions = false;
    bool bias = true;
    bool peephole = false;
    /// A single-step operator may have a bias per batch row.
    int64_t input_bias_rows = 1;
    int64_t recurrent_bias_rows = 1;

    bool operator==(const Model&) const = default;

    CellShape shape() const;
    int sweeps() const { return layers * directions; }
    int64_t state_size() const { return proj_size != 0 ? proj_size : hidden_size; }
    int64_t output_size() const { return state_size() * (sums_directions ? 1 : directions); }
    int64_t layer_input_size(int layer) const { return layer == 0 ? input_size : output_size(); }
    /// The width of all gates in an internal buffer.
    int64_t gates_width() const { return shape().gates * padded(hidden_size); }
};

/// All that an algorithm may base a plan on: no pointer and no stride.
struct Problem : Model {
    bool backward = false;
    bool single_step = false;
    int64_t steps = 1;
    int64_t batch = 0;
    bool reverse = false;
    bool tf32 = false;
    std::array<CellOptions, 2> options;
    /// 0 unless masks are drawn.
    float dropout = 0;
    float zoneout = 0;
    /// Zoneout follows a given or drawn mask, and not its probability.
    bool masks_zoneout = false;
    bool has_lengths = false;
    bool has_resets = false;
    /// Forward writes the reserve, or the gates of a single step; backward is given them.
    bool has_reserve = false;
    bool prepared = false;
    bool wants_y = false;
    bool wants_dx = false;
    bool wants_dw = false;

    bool operator==(const Problem&) const = default;

    bool runs_reversed(int direction) const { return reverse || direction == 1; }
    /// Whether UsualFunctions compute this problem's cell.
    bool has_usual_functions() const;
};

/// In the order of LayerWeights and of the flat form.
enum WeightKind : uint8_t {
    kInputWeight,
    kRecurrentWeight,
    kInputBias,
    kRecurrentBias,
    kProjection,
    kPeepholeWeight,
    kGammaInput,
    kGammaRecurrent,
    kGammaCell,
    kBetaCell,
    kWeightKinds
};

/// One layer and direction's weights, by kind; null where absent.
using WeightSet = std::array<std::byte*, kWeightKinds>;

/// A checked call's memory. States are indexed (layer·D + direction, row, unit).
struct Tensors {
    std::array<View, ROLE_COUNT> views;
    std::vector<WeightSet> weights;
    std::vector<WeightSet> weight_gradients;
    /// What the backend's WeightPacker made of prepared weights.
    std::byte* packed_weights = nullptr;
    std::byte* reserve = nullptr;
    const int32_t* lengths = nullptr;
    View resets;
    /// The sweeps follow each other along the step axis.
    View zoneout_mask;
    const int64_t* random_state = nullptr;

    const View& operator[](Role role) const { return views[role]; }
};

using RecurrentAlgorithm = Algorithm<Problem, Tensors>;
using RecurrentPlan = Plan<Tensors>;
using RecurrentProposal = Proposal<Tensors>;

}  // namespace rondo::recurrent
