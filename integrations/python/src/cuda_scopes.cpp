#include "cuda_scopes.h"

#include <string>

#include "rondo/error.h"

#if RONDO_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace rondo::python {

#if RONDO_WITH_CUDA

namespace {

void check(cudaError_t status) {
    if (status != cudaSuccess)
        throw Error(std::string("CUDA failed while selecting a GPU: ") + cudaGetErrorString(status));
}

int exchange_capture_mode(int wanted) {
    auto mode = static_cast<cudaStreamCaptureMode>(wanted);
    cudaThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

}  // namespace

CurrentGpu::CurrentGpu(int gpu) : m_gpu(gpu) {
    check(cudaGetDevice(&m_before));
    check(cudaSetDevice(gpu));
}

CurrentGpu::~CurrentGpu() {
    if (m_before != m_gpu) cudaSetDevice(m_before);
}

RelaxedCapture::RelaxedCapture() : m_before(exchange_capture_mode(cudaStreamCaptureModeRelaxed)) {}
RelaxedCapture::~RelaxedCapture() { exchange_capture_mode(m_before); }

#else

CurrentGpu::CurrentGpu(int gpu) : m_gpu(gpu) {
    throw Error("expected CPU tensors, since rondo-dnn was built without a CUDA toolkit; got cuda:" +
                std::to_string(m_gpu));
}
CurrentGpu::~CurrentGpu() = default;
RelaxedCapture::RelaxedCapture() = default;
RelaxedCapture::~RelaxedCapture() = default;

#endif

}  // namespace rondo::python
