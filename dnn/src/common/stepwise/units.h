// Neighbouring units as one number. A GPU thread that takes several pays once for addresses and options.
#pragma once

#include "common/device/view.h"

namespace rondo::recurrent::stepwise {

template <class T, int count>
struct alignas(count * sizeof(T)) Units {
    T value[count];

    Units() = default;
    RONDO_INLINE Units(T same) : Units(of([&](int /*i*/) { return same; })) {}

    RONDO_INLINE static Units of(auto element) {
        Units result;
        RONDO_UNROLL
        for (int i = 0; i < count; ++i) result.value[i] = element(i);
        return result;
    }

    friend RONDO_INLINE Units operator+(Units left, Units right) {
        return of([&](int i) { return left.value[i] + right.value[i]; });
    }
    friend RONDO_INLINE Units operator-(Units left, Units right) {
        return of([&](int i) { return left.value[i] - right.value[i]; });
    }
    friend RONDO_INLINE Units operator*(Units left, Units right) {
        return of([&](int i) { return left.value[i] * right.value[i]; });
    }
    RONDO_INLINE Units& operator+=(Units other) { return *this = *this + other; }
};

/// A single unit is a plain number.
template <class T, int count>
using Several = std::conditional_t<count == 1, T, Units<T, count>>;

template <int count, class T>
RONDO_INLINE Several<T, count>& several_from(T& first) {
    return reinterpret_cast<Several<T, count>&>(first);
}

template <class To, class From>
RONDO_INLINE To convert_each(From value) {
    return convert<To>(value);
}
template <class To, class From, int count>
RONDO_INLINE Units<To, count> convert_each(Units<From, count> units) {
    return Units<To, count>::of([&](int i) { return convert<To>(units.value[i]); });
}

template <class T>
RONDO_INLINE T total_of(T value) {
    return value;
}
template <class T, int count>
RONDO_INLINE T total_of(Units<T, count> units) {
    T total = units.value[0];
    RONDO_UNROLL
    for (int i = 1; i < count; ++i) total += units.value[i];
    return total;
}

/// What the usual functions need of a Math.
template <class Math>
struct MathOnUnits {
    template <class Real>
    RONDO_INLINE static Real sigmoid(Real x) {
        return Real::of([&](int i) { return Math::sigmoid(x.value[i]); });
    }
    template <class Real>
    RONDO_INLINE static Real tanh(Real x) {
        return Real::of([&](int i) { return Math::tanh(x.value[i]); });
    }
};

}  // namespace rondo::recurrent::stepwise
