#pragma once

#include "cuda/context.h"

namespace rondo::cuda {

/// Whether a kernel that is a stub in any build but one for sm_90a can run here. If so, it gets its shared
/// memory.
inline bool load_hopper_kernel(const Context& context, const void* kernel, int threads, int shared_bytes) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "loading the kernels");
    if (context.kernel_architecture != 90 || attributes.maxThreadsPerBlock < threads) return false;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
          "loading the kernels");
    return true;
}

}  // namespace rondo::cuda
