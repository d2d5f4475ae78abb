#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

namespace rondo::cuda {

constexpr int kWarpSize = 32;

/// Throws Error, saying what was being done, unless the status is success.
void check(cudaError_t status, const char* doing);

/// One handle's device and stream.
struct Context {
    /// Takes the current device.
    explicit Context(cudaStream_t first_stream);

    cudaStream_t stream;
    int device = 0;
    int multiprocessors = 0;
    int shared_bytes_per_block = 0;
    /// The architecture that the loaded kernels were written for: 80, 90 and so on.
    int kernel_architecture = 0;
    /// Pinned host memory that a kernel sets when it meets a length outside [0, T].
    std::unique_ptr<int32_t, cudaError_t (*)(void*)> length_fault{nullptr, cudaFreeHost};
};

/// A launch on the context's stream.
class Launch {
public:
    Launch(const Context& context, dim3 grid, dim3 block, size_t shared_bytes = 0);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;

    /// Lets the kernel start while the one before it ends. It must call wait_for_earlier_kernels() first.
    Launch& overlapped();
    Launch& in_clusters_of(int blocks);
    /// All blocks are resident at once, so they may wait for each other.
    Launch& cooperative();

    /// `kernel` takes one argument.
    void run(const void* kernel, const void* argument) const;
    int most_active_clusters(const void* kernel) const;

private:
    cudaLaunchAttributeValue& add(cudaLaunchAttributeID id);

    const Context& m_context;
    cudaLaunchAttribute m_attributes[3] = {};
    cudaLaunchConfig_t m_config;
};

}  // namespace rondo::cuda
