// One step of one unit, with what every sweep does round the cell: padding, resets and zoneout.
#pragma once

#include "common/cells/cell.h"
#include "common/cells/step_control.h"

namespace rondo::cuda {

template <class Cell>
struct ForwardUnit {
    /// The state that the cell saw, and the one that goes on.
    State<float> previous, next;
    float saved[Cell::kShape.saved];

    /// The product of h in `sums` has already been through `control`.
    __device__ __forceinline__ void advance(const auto& functions,
                                            const GateSums<float, Cell::kShape.gates>& sums,
                                            State<float> carried, StepControl control,
                                            Zoneout<float> zoneout) {
        previous = {control.across(carried.h), control.across(carried.c)};
        const State<float> state = Cell::forward(functions, sums, previous, saved);
        next = {control.if_live(zoneout.blend(previous.h, state.h), carried.h),
                control.if_live(state.c, carried.c)};
    }
};

template <class Cell>
struct BackwardUnit {
    GateSums<float, Cell::kShape.gates> sums;
    /// What reaches the previous state other than through weight_hh.
    State<float> direct;

    /// `previous` is c for a cell that has one, since such a cell does not read the previous h.
    __device__ __forceinline__ void differentiate(const auto& functions, const float* saved, float previous,
                                                  State<float> gradient, Zoneout<float> zoneout) {
        direct = Cell::backward(functions, saved, State<float>{previous, previous},
                                {zoneout.to_new(gradient.h), gradient.c}, sums);
        if (zoneout.active) direct.h += zoneout.to_old(gradient.h);
    }

    __device__ __forceinline__ State<float> passed_back(StepControl control, State<float> carried) const {
        return {control.if_live(control.across(direct.h), carried.h),
                control.if_live(control.across(direct.c), carried.c)};
    }
};

}  // namespace rondo::cuda
