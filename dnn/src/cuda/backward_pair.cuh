#pragma once

#include "cuda/forward_pair.cuh"

namespace rondo::cuda {

/// What backward reads and writes for two neighbouring units of one row. A `stage` is a Prefetched.
template <class Element, class Cell>
struct BackwardPair {
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kPreviousPlane = kShape.saved;
    static constexpr int kDyPlane = kShape.saved + 1;
    using Values = Pair<Element>;
    using Unit = BackwardUnit<Cell>;

    __device__ __forceinline__ static void request_saved(const CellPlan& plan, std::byte* saved, auto stage) {
#pragma unroll
        for (int plane = 0; plane <= kPreviousPlane; ++plane)
            stage.request(plane, pair_at<Element>(saved, plan.saved_column(kShape, plane)));
    }

    /// One unit's gradients for this gradient of its new state.
    __device__ __forceinline__ static Unit differentiate(const auto& functions, auto stage, int which,
                                                         State<float> gradient, Zoneout<float> zoneout) {
        float saved[kShape.saved];
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane) saved[plane] = stage[plane][which];
        Unit unit;
        unit.differentiate(functions, saved, stage[kPreviousPlane][which], gradient, zoneout);
        return unit;
    }

    /// What goes through weight_hh to the step before.
    __device__ __forceinline__ static Values operand(StepControl control, int gate, const Unit& first,
                                                     const Unit& second) {
        return Values::of(control.across(first.sums.recurrent[gate]),
                          control.across(second.sums.recurrent[gate]));
    }

    /// What goes through weight_ih to the layer below.
    __device__ __forceinline__ static Values of_input(StepControl control, int gate, const Unit& first,
                                                      const Unit& second) {
        return Values::of(control.if_live(first.sums.input[gate]), control.if_live(second.sums.input[gate]));
    }

    __device__ __forceinline__ static void write(const CellPlan& plan, std::byte* gradients,
                                                 StepControl control, const Unit& first, const Unit& second) {
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            pair_at<Element>(gradients, gate * plan.plane) = of_input(control, gate, first, second);
            if (kShape.adds_sums) continue;
            pair_at<Element>(gradients, plan.recurrent_gradients + gate * plan.plane) = Values::of(
                control.if_live(first.sums.recurrent[gate]), control.if_live(second.sums.recurrent[gate]));
        }
    }
};

}  // namespace rondo::cuda
