#pragma once

#include "common/cells/cell.h"

namespace rondo::cells {

/// h' = activation(input + recurrent)
struct Rnn {
    static constexpr CellShape kShape{.gates = 1, .saved = 1, .has_cell_state = false, .adds_sums = true};

    template <class Real>
    RONDO_INLINE static State<Real> forward(const auto& functions, const GateSums<Real, 1>& sums,
                                            State<Real> /*previous*/, Real* saved) {
        saved[0] = sums.total(0);
        return {functions.plain(saved[0]).value};
    }

    template <class Real>
    RONDO_INLINE static State<Real> backward(const auto& functions, const Real* saved,
                                             State<Real> /*previous*/, State<Real> gradient,
                                             GateSums<Real, 1>& sums) {
        sums.set_both(0, gradient.h * functions.plain(saved[0]).slope);
        return {};
    }
};

}  // namespace rondo::cells
