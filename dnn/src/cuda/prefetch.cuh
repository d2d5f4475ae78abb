#pragma once

namespace rondo::cuda {

/// Draws an address into the L2 cache. That is safe before wait_for_earlier_kernels(), since all writes go
/// through the same cache, and it hides a kernel's first wait for memory behind the end of the kernel before.
__device__ inline void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// The same without a branch.
__device__ inline void prefetch_if(bool wanted, const void* address) {
    asm volatile(
        "{.reg .pred wanted; setp.ne.s32 wanted, %1, 0; @wanted prefetch.global.L2 [%0];}" ::"l"(address),
        "r"(int{wanted}));
}

}  // namespace rondo::cuda
