#pragma once

#include "common/cells/cell.h"

namespace rondo::cells {

/// h' = n + z·(h - n), where n = candidate(input + r·recurrent).
/// With `resets_before`, r scales h before the candidate's product instead; the sweep runs that phase.
template <bool resets_before>
struct BasicGru {
    enum Value : uint8_t { kReset, kUpdate, kCandidate, kCandidateProduct };
    static constexpr CellShape kShape{
        .gates = 3, .saved = resets_before ? 3 : 4, .has_cell_state = false, .adds_sums = resets_before};

    template <class Real>
    RONDO_INLINE static State<Real> forward(const auto& functions, const GateSums<Real, 3>& sums,
                                            State<Real> previous, Real* saved) {
        saved[kReset] = sums.total(kReset);
        saved[kUpdate] = sums.total(kUpdate);
        if constexpr (resets_before) {
            saved[kCandidate] = sums.total(kCandidate);
        } else {
            saved[kCandidateProduct] = sums.recurrent[kCandidate];
            saved[kCandidate] =
                sums.input[kCandidate] + functions.gate(saved[kReset]).value * sums.recurrent[kCandidate];
        }
        const Real candidate = functions.candidate(saved[kCandidate]).value;
        return {candidate + functions.gate(saved[kUpdate]).value * (previous.h - candidate)};
    }

    template <class Real>
    RONDO_INLINE static State<Real> backward(const auto& functions, const Real* saved, State<Real> previous,
                                             State<Real> gradient, GateSums<Real, 3>& sums) {
        const Sloped<Real> update = functions.gate(saved[kUpdate]);
        const Sloped<Real> candidate = functions.candidate(saved[kCandidate]);
        const Real d_candidate = gradient.h * ((1 - update.value) * candidate.slope);
        sums.set_both(kUpdate, gradient.h * ((previous.h - candidate.value) * update.slope));
        sums.set_both(kCandidate, d_candidate);
        sums.set_both(kReset, 0);
        if constexpr (!resets_before) {
            const Sloped<Real> reset = functions.gate(saved[kReset]);
            sums.set_both(kReset, d_candidate * (saved[kCandidateProduct] * reset.slope));
            sums.recurrent[kCandidate] = d_candidate * reset.value;
        }
        return {gradient.h * update.value};
    }
};

using Gru = BasicGru<false>;
using ResetBeforeGru = BasicGru<true>;

}  // namespace rondo::cells
