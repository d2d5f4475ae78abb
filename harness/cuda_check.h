#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>

namespace rondo::harness {

inline void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    cudaGetLastError();
    throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace rondo::harness
