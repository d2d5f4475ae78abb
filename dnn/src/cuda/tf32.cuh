// Hopper's conversions for the tensor cores' own TF32, which cuts off what it is not given rounded.
#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda {

/// Calls change(float) for each of four floats.
__device__ __forceinline__ uint4 for_each_float(uint4 bits, auto change) {
    const auto changed = [&](unsigned word) { return __float_as_uint(change(__uint_as_float(word))); };
    return {changed(bits.x), changed(bits.y), changed(bits.z), changed(bits.w)};
}

__device__ inline float to_tf32(float value) {
    unsigned bits = 0;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return __uint_as_float(bits);
}

/// Four floats rounded to TF32, and what that left over. An infinity goes to the low part, where it meets
/// only the other operand's high part, which has the right sign.
struct Tf32Parts {
    uint4 high, low;

    __device__ __forceinline__ explicit Tf32Parts(uint4 bits)
        : high(for_each_float(bits, high_part)),
          low(for_each_float(bits, [](float value) { return value - high_part(value); })) {}

private:
    __device__ __forceinline__ static float high_part(float value) {
        constexpr float kLargest = 0x1.FFCp127F;
        asm("min.xorsign.abs.f32 %0, %0, %1;" : "+f"(value) : "f"(kLargest));
        return to_tf32(value);
    }
};

}  // namespace rondo::cuda
