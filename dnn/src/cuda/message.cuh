// Messages through L2, each one indivisible 16-byte access. They are relaxed: a message tells of nothing but
// itself. CCCL's atomics of this width do not assemble.
#pragma once

namespace rondo::cuda {

__device__ __forceinline__ void post_message(void* place, uint4 message) {
    asm volatile(
        "{.reg .b64 low, high; .reg .b128 whole; mov.b64 low, {%1, %2}; mov.b64 high, {%3, %4};"
        "mov.b128 whole, {low, high}; st.relaxed.gpu.global.b128 [%0], whole;}" ::"l"(place),
        "r"(message.x), "r"(message.y), "r"(message.z), "r"(message.w)
        : "memory");
}

__device__ __forceinline__ uint4 peek_message(const void* place) {
    uint4 message;
    asm volatile(
        "{.reg .b64 low, high; .reg .b128 whole; ld.relaxed.gpu.global.b128 whole, [%4];"
        "mov.b128 {low, high}, whole; mov.b64 {%0, %1}, low; mov.b64 {%2, %3}, high;}"
        : "=r"(message.x), "=r"(message.y), "=r"(message.z), "=r"(message.w)
        : "l"(place)
        : "memory");
    return message;
}

}  // namespace rondo::cuda
