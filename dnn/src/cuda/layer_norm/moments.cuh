// The sums that stand for a part of a row.
#pragma once

#include "cuda/layer_norm/tiling.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::row_norm {

/// Σ(x - pivot) and Σ(x - pivot)² over `count` elements. A pivot near the mean keeps the digits of a small
/// spread. With a pivot of 0 these are any two sums, which is how backward uses them.
template <class Real>
struct alignas(kVectorBytes) Moments {
    Real count = 0, pivot = 0, first = 0, second = 0;

    /// For plain sums.
    __device__ void add(const Moments& other) {
        first += other.first;
        second += other.second;
    }

    /// Adds the other's sums, moved to this pivot.
    __device__ void absorb(const Moments& other) {
        const Real offset = other.pivot - pivot;
        const Real moved = other.first + other.count * offset;
        count += other.count;
        first += moved;
        second += other.second + (offset == 0 ? 0 : offset * (other.first + moved));
    }

    /// Whether the variance would lose at most three bits to the mean's distance from the pivot.
    __device__ bool is_balanced() const {
        return first * first <= Real{0.875} * count * second && isfinite(second);
    }
};
static_assert(sizeof(Moments<float>) == kMomentsSize * sizeof(float));

/// The Moments that `about(pivot)` gives. Most data is balanced about 0 and takes one pass; the rest takes a
/// second, about the mean, if the caller `centres`. For whole warps.
template <class Real>
__device__ Moments<Real> balanced(bool centres, auto about) {
    const Moments<Real> raw = about(Real{0});
    const bool moves = centres && !raw.is_balanced();
    if (!centres || !__any_sync(kWholeWarp, moves)) return raw;
    const Moments<Real> moved = about(moves ? raw.first / raw.count : 0);
    return moves ? moved : raw;
}

template <class Real>
__device__ Real inverse_width_of(const Rows& rows) {
    return sizeof(Real) == sizeof(float) ? rows.inverse_width : 1 / static_cast<Real>(rows.width);
}

/// Σ term(i), in order.
template <int count>
__device__ auto sum_of(auto term) {
    auto sum = term(0);
#pragma unroll
    for (int i = 1; i < count; ++i) sum += term(i);
    return sum;
}

/// Sums within each aligned set of `lanes` lanes. All of a set get the same bits.
template <class... Number>
__device__ void sum_lanes(int lanes, Number&... values) {
    const auto add_at = [&](int distance) {
        ((values += __shfl_xor_sync(kWholeWarp, values, distance)), ...);
    };
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
        if (distance >= lanes) return;
        add_at(distance);
    }
}

}  // namespace rondo::cuda::row_norm
