#pragma once

#include <numbers>
#include <type_traits>

#include "common/cells/activation.h"

namespace rondo::cuda {

/// Within a few float32 roundings.
struct AccurateMath {
    __device__ static float sigmoid(float x) {
        // The intrinsics for these two add scaling for denormals, which 1 + e^-x cannot need.
        float power, inverse;
        asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(-std::numbers::log2e_v<float> * x));
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(1 + power));
        return inverse;
    }
    __device__ static float tanh(float x) { return tanhf(x); }
};

/// One special-function instruction each, good to 11 bits or better.
struct FastMath {
    __device__ static float sigmoid(float x) { return fmaf(tanh(0.5F * x), 0.5F, 0.5F); }
    __device__ static float tanh(float x) { return __tanhf(x); }
};

template <class Storage>
using MathFor = std::conditional_t<sizeof(Storage) == 2, FastMath,
                                   std::conditional_t<sizeof(Storage) == 4, AccurateMath, ExactMath>>;

}  // namespace rondo::cuda
