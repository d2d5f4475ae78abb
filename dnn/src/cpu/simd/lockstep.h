// A cell is one long chain of dependent instructions, and a core sees too few of them at once to start on the
// next vector's. Taking several vectors through each operation together fills those waits.
#pragma once

#include "common/cells/functions.h"
#include "cpu/simd/math.h"

namespace rondo::cpu::RONDO_SIMD {

/// A number type for the usual cells' maths.
template <int count>
struct Lockstep {
    Floats of[count];

    Lockstep() = default;
    RONDO_SIMD_INLINE Lockstep(float value) {
        unrolled<count>([&](int index) { of[index] = value; });
    }

    RONDO_SIMD_INLINE static Lockstep each(const auto& value_at) {
        Lockstep result;
        unrolled<count>([&](int index) { result.of[index] = value_at(index); });
        return result;
    }

    RONDO_SIMD_INLINE friend Lockstep operator+(const Lockstep& a, const Lockstep& b) {
        return each([&](int index) { return a.of[index] + b.of[index]; });
    }
    RONDO_SIMD_INLINE friend Lockstep operator-(const Lockstep& a, const Lockstep& b) {
        return each([&](int index) { return a.of[index] - b.of[index]; });
    }
    RONDO_SIMD_INLINE friend Lockstep operator*(const Lockstep& a, const Lockstep& b) {
        return each([&](int index) { return a.of[index] * b.of[index]; });
    }

    /// As the Math of the shared functions.
    RONDO_SIMD_INLINE static Lockstep sigmoid(const Lockstep& x) {
        return each([&](int index) { return VectorMath::sigmoid(x.of[index]); });
    }
    RONDO_SIMD_INLINE static Lockstep tanh(const Lockstep& x) {
        return each([&](int index) { return VectorMath::tanh(x.of[index]); });
    }
};

/// One vector has all the maths, so it needs no wrapper.
template <int count>
using Vectors = std::conditional_t<count == 1, Floats, Lockstep<count>>;

template <int count>
using UsualFor = UsualFunctions<std::conditional_t<count == 1, VectorMath, Lockstep<count>>, Vectors<count>>;

/// Moves vectors that lie `stride` apart, each with up to `lanes` valid lanes.
template <int count>
RONDO_SIMD_INLINE Vectors<count> load_apart(const float* from, int64_t stride, int64_t lanes = kLanes) {
    if constexpr (count == 1) {
        return load(from, lanes);
    } else {
        return Lockstep<count>::each([&](int index) { return load(from + index * stride, lanes); });
    }
}

template <int count>
RONDO_SIMD_INLINE void store_apart(const Vectors<count>& values, float* to, int64_t stride,
                                   int64_t lanes = kLanes) {
    if constexpr (count == 1) {
        store(values, to, lanes);
    } else {
        unrolled<count>([&](int index) { store(values.of[index], to + index * stride, lanes); });
    }
}

}  // namespace rondo::cpu::RONDO_SIMD
