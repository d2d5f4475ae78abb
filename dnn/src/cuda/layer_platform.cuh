#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda {

struct Float32LayerMath : AccurateMath {
    __device__ static float normal_cdf(float x) { return ExactMath::normal_cdf(x); }
};

struct NarrowLayerMath : AccurateMath {
    /// The logarithm of the tail is a minimax polynomial: within 1.1e-4 of the tail up to |x| = 4.5, and
    /// falling for ever beyond.
    __device__ static float normal_cdf(float x) {
        const float t = fabsf(x);
        const float exponent =
            -1 + t * (-1.1496216F +
                      t * (-0.46371024F + t * (-4.836526e-2F + t * (5.8367135e-3F - t * 3.1966497e-4F))));
        float tail = 0;
        asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(tail) : "f"(exponent));
        return x < 0 ? tail : 1 - tail;
    }
};

/// An activation is a layer's result and not a gate, so its small values must keep their digits. That rules
/// out FastMath.
struct LayerPlatform : Platform {
    template <class Storage>
    using Math = std::conditional_t<sizeof(Storage) == 2, NarrowLayerMath,
                                    std::conditional_t<sizeof(Storage) == 4, Float32LayerMath, ExactMath>>;
};

}  // namespace rondo::cuda
