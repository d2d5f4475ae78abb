// What every sweep does round a cell: padding, resets and zoneout.
#pragma once

#include "common/portable.h"

namespace rondo {

/// How one row takes one step. Each choice is a select and never a product, so that NaN cannot cross it.
struct StepControl {
    static constexpr int32_t kLive = 1;
    static constexpr int32_t kCarries = 2;
    int32_t bits = kLive | kCarries;

    RONDO_INLINE static StepControl of(bool live, bool reset) {
        return {(live ? kLive : 0) | (live && !reset ? kCarries : 0)};
    }
    RONDO_INLINE static StepControl padding() { return {0}; }

    /// What crosses between this step and the one before it: a state, its product or their gradients.
    template <class Real>
    RONDO_INLINE Real across(Real value) const {
        return (bits & kCarries) != 0 ? value : Real{0};
    }

    /// What the step gives out or takes in at its own time.
    template <class Real>
    RONDO_INLINE Real if_live(Real value, Real otherwise = 0) const {
        return (bits & kLive) != 0 ? value : otherwise;
    }
};

/// The share of the new h in the h that is carried on.
template <class Real>
struct Zoneout {
    bool active;
    Real update;

    RONDO_INLINE Real blend(Real old_h, Real new_h) const {
        return active ? update * new_h + (1 - update) * old_h : new_h;
    }
    RONDO_INLINE Real to_new(Real gradient) const { return active ? update * gradient : gradient; }
    RONDO_INLINE Real to_old(Real gradient) const { return active ? (1 - update) * gradient : Real{0}; }
};

}  // namespace rondo
