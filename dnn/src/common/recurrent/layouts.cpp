#include "common/recurrent/layouts.h"

#include <algorithm>

#include "common/memory_check.h"
#include "common/recurrent/describe.h"
#include "common/recurrent/rows.h"
#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

bool is_one_of(Role role, std::initializer_list<Role> roles) { return std::ranges::contains(roles, role); }
bool is_hidden_state(Role role) { return is_one_of(role, {HX, HY, DHX, DHY}); }
bool is_cell_state(Role role) { return is_one_of(role, {CX, CY, DCX, DCY}); }

TensorShape shape_of(std::initializer_list<int64_t> extents) {
    TensorShape shape;
    for (const int64_t extent : extents) shape[shape.ndim++] = extent;
    return shape;
}

TensorShape without_first_axis(const TensorShape& shape) {
    return TensorShape(std::span(shape.shape + 1, shape.ndim - 1));
}

/// A state output or gradient looks like the initial state, or else takes the dtype of the other one.
TensorLayout state_layout(const Problem& problem, const Call& call, Role role) {
    const bool hidden = is_hidden_state(role);
    const TensorLayout* initial = call.layouts[hidden ? HX : CX];
    const TensorLayout* like = is_present(initial) ? initial : call.layouts[hidden ? CX : HX];
    const TensorShape shape =
        shape_of({problem.sweeps(), problem.batch, hidden ? problem.state_size() : problem.hidden_size});
    const bool flat = problem.single_step || (problem.sweeps() == 1 && is_present(like) && like->ndim == 2);
    const bool wide = problem.dtype.size() == 2 && is_present(like) && like->dtype == dtype::Float32();
    return {flat ? without_first_axis(shape) : shape, wide ? like->dtype : problem.dtype};
}

TensorShape bias_shape(const Problem& problem, const TensorLayout& bias, int64_t rows) {
    const int64_t width = problem.shape().gates * problem.hidden_size;
    return bias.ndim == 2 ? shape_of({rows, width}) : shape_of({width});
}

TensorShape plain_shape(const Problem& problem, const Call& call, Role role) {
    switch (role) {
        case Y:
        case DY: return shape_of({problem.steps, problem.batch, problem.output_size()});
        case WEIGHTS: return flat_layout(problem);
        case DWEIGHTS:
            return is_present(call.layouts[WEIGHTS]) ? *call.layouts[WEIGHTS] : flat_layout(problem);
        case WEIGHT_IH:
        case DWEIGHT_IH: return WeightShape(problem, 0, kInputWeight).public_shape();
        case WEIGHT_HH:
        case DWEIGHT_HH: return WeightShape(problem, 0, kRecurrentWeight).public_shape();
        case BIAS_IH:
        case DBIAS_IH: return bias_shape(problem, *call.layouts[BIAS_IH], problem.input_bias_rows);
        case BIAS_HH:
        case DBIAS_HH: return bias_shape(problem, *call.layouts[BIAS_HH], problem.recurrent_bias_rows);
        case GATES: return shape_of({problem.batch, kGatePlanes * problem.hidden_size});
        default: return *call.layouts[X];
    }
}

void require(bool holds, ArgumentName name, const char* expected, const TensorLayout& given) {
    if (!holds) fail("{}: expected {}, got {}", name.to_string(), expected, given.to_string());
}

void require_like(ArgumentName name, const TensorLayout& given, const TensorShape& shape, DType dtype) {
    if (given.eq_shape(shape) && given.dtype == dtype) return;
    fail("{}: expected {} {}, got {}", name.to_string(), dtype.name(), shape.to_string(), given.to_string());
}

void require_contiguous(ArgumentName name, const TensorLayout& given) {
    require(given.is_empty() || given.is_contiguous(), name, "contiguous strides", given);
}

/// Inputs may have any strides. An output's rows must be dense and apart.
void check_strides(ArgumentName name, const TensorLayout& given, bool written) {
    on_behalf_of([&] { return name.to_string(); }, [&] { return given.span(); });
    if (!written || given.is_empty()) return;
    const size_t last = given.ndim - 1;
    require(given[last] == 1 || given.stride[last] == 1, name, "a last stride of 1", given);
    require(!may_repeat_elements(given), name, "strides under which no two elements meet", given);
}

void check_state(ArgumentName name, const Problem& problem, const TensorLayout& given, int64_t width) {
    const TensorShape shape = shape_of({problem.sweeps(), problem.batch, width});
    const bool flat = problem.single_step || (problem.sweeps() == 1 && given.ndim == 2);
    const bool wide = problem.dtype.size() == 2 && given.dtype == dtype::Float32();
    require_like(name, given, flat ? without_first_axis(shape) : shape, wide ? given.dtype : problem.dtype);
}

void check_flat_weights(ArgumentName name, const Problem& problem, const TensorLayout& given) {
    const TensorLayout flat = flat_layout(problem);
    if (given.dtype != flat.dtype || given.total_nr_elems() != flat.total_nr_elems()) {
        fail("{}: expected {} elements of {}, got {}", name.to_string(), flat.total_nr_elems(),
             flat.dtype.name(), given.to_string());
    }
    require_contiguous(name, given);
}

void check_reserve(const Problem& problem, const TensorLayout& given, DType storage) {
    const size_t needed = Reserve(problem, storage).bytes();
    require_contiguous({"reserve"}, given);
    if (given.span().dist_byte() < needed)
        fail("reserve: expected at least {} bytes, got {}", needed, given.span().dist_byte());
}

void check_argument(const Problem& problem, const Call& call, Role role, DType storage) {
    const TensorLayout& given = *call.layouts[role];
    const ArgumentName name{role_name(role)};
    if (role == RESERVE) {
        if (problem.has_reserve) check_reserve(problem, given, storage);
        return;
    }
    if (given.ndim == 0 && role != WEIGHT_HH) return;
    if (role == WEIGHTS || role == DWEIGHTS) return check_flat_weights(name, problem, given);
    if (is_hidden_state(role) || is_cell_state(role)) {
        check_state(name, problem, given, is_hidden_state(role) ? problem.state_size() : problem.hidden_size);
    } else {
        require_like(name, given, plain_shape(problem, call, role), problem.dtype);
    }
    if (role >= WEIGHT_IH) require_contiguous(name, given);
    check_strides(name, given, is_output(problem, role));
}

/// Any gradient may be left out; a weight may not.
void check_separate(const char* argument, const Problem& problem, const std::vector<LayerWeights>& layers,
                    bool gradients) {
    if (std::ssize(layers) != problem.sweeps()) {
        fail("{}: expected {} entries, one per layer and direction, got {}", argument, problem.sweeps(),
             layers.size());
    }
    for (int sweep = 0; sweep < problem.sweeps(); ++sweep) {
        for (int kind = 0; kind < kWeightKinds; ++kind) {
            const WeightShape shape(problem, sweep / problem.directions, kind);
            const TensorLayout& given = (layers[sweep].*kWeightMembers[kind].tensor).layout;
            const ArgumentName name{argument, sweep, kWeightMembers[kind].name};
            if (given.ndim == 0 && (gradients || !shape.exists())) continue;
            require(shape.exists(), name, "none under this param", given);
            require_like(name, given, shape.public_shape(), problem.dtype);
            require_contiguous(name, given);
        }
    }
}

void check_extras(const Problem& problem, const RecurrentExtras& extras) {
    if (const TensorLayout& lengths = extras.lengths.layout; lengths.ndim != 0) {
        require_like({"lengths"}, lengths, shape_of({problem.batch}), dtype::Int32());
        require_contiguous({"lengths"}, lengths);
    }
    if (const TensorLayout& resets = extras.resets.layout; resets.ndim != 0) {
        const DType dtype = resets.dtype == dtype::Uint8() ? resets.dtype : dtype::Bool();
        require_like({"resets"}, resets, shape_of({problem.steps, problem.batch}), dtype);
        check_strides({"resets"}, resets, false);
    }
    if (const TensorLayout& mask = extras.zoneout_mask.layout; mask.ndim != 0) {
        const TensorShape shape =
            shape_of({problem.sweeps(), problem.steps, problem.batch, problem.state_size()});
        require_like({"zoneout_mask"}, mask,
                     problem.sweeps() == 1 && mask.ndim == 3 ? without_first_axis(shape) : shape,
                     problem.dtype);
        require_contiguous({"zoneout_mask"}, mask);
    }
    if (const TensorLayout& state = extras.random_state.layout; state.ndim != 0) {
        require_like({"random_state"}, state, {2}, dtype::Int64());
        require_contiguous({"random_state"}, state);
    }
}

}  // namespace

const char* role_name(Role role) {
    // clang-format off
    constexpr const char* kNames[] = {
        "x", "hx", "cx", "weights", "y", "hy", "cy", "reserve",
        "dx", "dhx", "dcx", "dweights", "dy", "dhy", "dcy",
        "weight_ih", "bias_ih", "weight_hh", "bias_hh", "gates",
        "dweight_ih", "dbias_ih", "dweight_hh", "dbias_hh"};
    // clang-format on
    static_assert(std::size(kNames) == ROLE_COUNT);
    return kNames[role];
}

bool is_output(const Problem& problem, Role role) {
    if (!problem.backward) return is_one_of(role, {Y, HY, CY, RESERVE, GATES});
    return is_one_of(role, {DX, DHX, DCX, DWEIGHTS, DWEIGHT_IH, DBIAS_IH, DWEIGHT_HH, DBIAS_HH});
}

TensorLayout deduced_layout(const Problem& problem, const Call& call, Role role, DType storage) {
    if (role == RESERVE)
        return {{is_training(call.param) ? Reserve(problem, storage).bytes() : 0}, dtype::Byte()};
    if (is_hidden_state(role) || is_cell_state(role)) return state_layout(problem, call, role);
    return {plain_shape(problem, call, role), problem.dtype};
}

void check_layouts(const Problem& problem, const Call& call, DType storage) {
    for (int role = 0; role < ROLE_COUNT; ++role) {
        if (call.layouts[role] != nullptr) check_argument(problem, call, static_cast<Role>(role), storage);
    }
    if (call.separate_weights != nullptr) check_separate("weights", problem, *call.separate_weights, false);
    if (call.separate_dweights != nullptr) check_separate("dweights", problem, *call.separate_dweights, true);
    if (call.extras != nullptr) check_extras(problem, *call.extras);
}

}  // namespace rondo::recurrent
