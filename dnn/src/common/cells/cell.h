// A cell is the maths of one hidden unit at one step. It has a `kShape` and two functions:
//
//   State forward(functions, sums, previous, saved)              fills saved[kShape.saved]
//   State backward(functions, saved, previous, gradient, sums)   fills the gradients of the sums
//
// backward returns the part of the previous state's gradient that does not pass through weight_hh.
// Cells save pre-activations: backward can then rebuild any activation, off the critical path.
#pragma once

#include "common/cells/functions.h"

namespace rondo {

struct CellShape {
    int gates;
    int saved;
    bool has_cell_state;
    /// The cell sees only input + recurrent, so both have one gradient.
    bool adds_sums;
};

template <class Real>
struct State {
    Real h = 0;
    Real c = 0;
};

/// Per gate: x·weight_ih + bias_ih and h·weight_hh + bias_hh.
template <class Real, int gates>
struct GateSums {
    Real input[gates];
    Real recurrent[gates];

    RONDO_INLINE Real total(int gate) const { return input[gate] + recurrent[gate]; }
    RONDO_INLINE void set_both(int gate, Real gradient) { input[gate] = recurrent[gate] = gradient; }
};

}  // namespace rondo
