#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda::grouped {

/// Four floats rounded to TF32, and what that left over. An infinity goes to the low part, where it meets
/// only the other operand's high part, which has the right sign.
struct Tf32Parts {
    uint4 high, low;

    __device__ __forceinline__ explicit Tf32Parts(uint4 bits) {
        split(bits.x, high.x, low.x);
        split(bits.y, high.y, low.y);
        split(bits.z, high.z, low.z);
        split(bits.w, high.w, low.w);
    }

private:
    __device__ __forceinline__ static void split(unsigned bits, unsigned& rounded, unsigned& rest) {
        constexpr unsigned kLastBit = 1 << 13;
        constexpr float kLargest = 0x1.FFCp127F;
        float finite = 0;
        asm("min.xorsign.abs.f32 %0, %1, %2;" : "=f"(finite) : "f"(__uint_as_float(bits)), "f"(kLargest));
        rounded = (__float_as_uint(finite) + kLastBit / 2) & ~(kLastBit - 1);
        rest = __float_as_uint(__uint_as_float(bits) - __uint_as_float(rounded));
    }
};

}  // namespace rondo::cuda::grouped
