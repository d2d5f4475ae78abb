#pragma once

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/cells/rnn.h"
#include "cuda/mma.cuh"
#include "cuda/pair.cuh"
#include "cuda/shared_address.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda {

/// Unlike +0, adding this compiles to nothing.
constexpr float kNothing = -0.0F;

struct alignas(16) States {
    State<float> unit[2];
};

/// A plain RNN's activation is picked by selects. Branches would take a thread's units one after another, at
/// more than the cost of computing every candidate.
template <class Math>
struct BranchlessFunctions : UsualFunctions<Math, float> {
    using UsualFunctions<Math, float>::UsualFunctions;

    __device__ __forceinline__ Sloped<float> plain(float x) const {
        using enum param::ActivationKind;
        const auto pick = [&](param::ActivationKind kind, Sloped<float> yes, Sloped<float> no) {
            return choose(this->plain_kind == kind, {settled(yes.value), yes.slope}, no);
        };
        return pick(TANH, sloped_tanh<Math>(x),
                    pick(SIGMOID, sloped_sigmoid<Math>(x), pick(RELU, sloped_relu(x), {x, 1})));
    }
};

template <Format format>
using FunctionsOf =
    BranchlessFunctions<std::conditional_t<format == Format::FLOAT32, AccurateMath, FastMath>>;

/// Calls `action.operator()<Cell>()` for a cell that why_not_fusable() lets through.
__device__ __forceinline__ void with_cell(recurrent::CellKind cell, auto action) {
    switch (cell) {
        case recurrent::CellKind::RNN: return action.template operator()<cells::Rnn>();
        case recurrent::CellKind::GRU: return action.template operator()<cells::Gru>();
        default: return action.template operator()<cells::Lstm>();
    }
}

/// One forward step of two neighbouring units of one row. The members are in the order in which they become
/// known.
template <class Element, class Cell>
struct ForwardPair {
    static constexpr CellShape kShape = Cell::kShape;
    using Values = Pair<Element>;
    using Sums = GateSums<float, kShape.gates>;

    States carried;
    StepControl control;
    Zoneout<float> zoneouts[2];
    /// The biases and the input's products; advance() adds the rest.
    Sums sums[2];
    States previous, next;
    float saved[2][kShape.saved];

    __device__ __forceinline__ static Sums biases(const CellPlan& plan, const recurrent::Sweep& sweep,
                                                  int unit) {
        const auto bias = [&](recurrent::WeightKind kind, int gate) {
            const auto* const vector = reinterpret_cast<const Element*>(sweep.weights[kind].data);
            Element value{};
            if (vector != nullptr && unit < plan.plane) value = vector[gate * plan.plane + unit];
            return static_cast<float>(value);
        };
        Sums result;
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            const float recurrent = bias(recurrent::kRecurrentBias, gate);
            result.input[gate] = bias(recurrent::kInputBias, gate) + (kShape.adds_sums ? recurrent : 0);
            result.recurrent[gate] = kShape.adds_sums ? kNothing : recurrent;
        }
        return result;
    }

    __device__ static Values hidden(const States& states) {
        return Values::of(states.unit[0].h, states.unit[1].h);
    }

    /// `products` are those of h, by gate.
    __device__ __forceinline__ void advance(const auto& functions, const float2* products) {
#pragma unroll
        for (int which = 0; which < 2; ++which) {
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate)
                sums[which].recurrent[gate] +=
                    control.across(which == 0 ? products[gate].x : products[gate].y);
            ForwardUnit<Cell> unit;
            unit.advance(functions, sums[which], carried.unit[which], control, zoneouts[which]);
            previous.unit[which] = unit.previous;
            next.unit[which] = unit.next;
#pragma unroll
            for (int plane = 0; plane < kShape.saved; ++plane) saved[which][plane] = unit.saved[plane];
        }
    }

    /// y is not padded, so it has room for only `units` of the two.
    __device__ __forceinline__ void write_output(const CellPlan& plan, std::byte* y, int units) const {
        const float first = control.if_live(next.unit[0].h), second = control.if_live(next.unit[1].h);
        if (plan.paired_outputs && units > 0) pair_at<Element>(y, 0) = Values::of(first, second);
        if (!plan.paired_outputs && units > 0) reinterpret_cast<Element*>(y)[0] = static_cast<Element>(first);
        if (!plan.paired_outputs && units > 1)
            reinterpret_cast<Element*>(y)[1] = static_cast<Element>(second);
    }

    __device__ __forceinline__ void save(const CellPlan& plan, std::byte* row) const {
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            pair_at<Element>(row, plane * plan.plane) = Values::of(saved[0][plane], saved[1][plane]);
        if (kShape.has_cell_state)
            pair_at<Element>(row, plan.saved_previous_c) = Values::of(previous.unit[0].c, previous.unit[1].c);
        pair_at<Element>(row, plan.saved_previous_h) = hidden(previous);
    }
};

}  // namespace rondo::cuda
