#include "cuda/context.h"

#include "common/fail.h"
#include "cuda/primitives.h"

namespace rondo::cuda {

void check(cudaError_t status, const char* doing) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // so that the caller's next CUDA call does not report it again
    fail("CUDA failed while {}: {}", doing, cudaGetErrorString(status));
}

Context::Context(cudaStream_t first_stream) : stream(first_stream) {
    check(cudaGetDevice(&device), "looking for a GPU");
    const auto attribute = [&](cudaDeviceAttr which) {
        int value = 0;
        check(cudaDeviceGetAttribute(&value, which, device), "reading the GPU's properties");
        return value;
    };
    if (const int major = attribute(cudaDevAttrComputeCapabilityMajor); major < 8) {
        fail("expected a GPU of compute capability 8.0 or later, got {}.{}", major,
             attribute(cudaDevAttrComputeCapabilityMinor));
    }
    multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    shared_bytes_per_block = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);

    cudaFuncAttributes kernel{};
    check(cudaFuncGetAttributes(&kernel, any_kernel()), "loading the kernels");
    kernel_architecture = kernel.ptxVersion;

    void* flag = nullptr;
    check(cudaHostAlloc(&flag, sizeof(int32_t), cudaHostAllocMapped), "allocating the fault flag");
    length_fault.reset(static_cast<int32_t*>(flag));
    *length_fault = 0;
}

Launch::Launch(const Context& context, dim3 grid, dim3 block, size_t shared_bytes)
    : m_context(context), m_config{grid, block, shared_bytes, context.stream, m_attributes, 0} {}

cudaLaunchAttributeValue& Launch::add(cudaLaunchAttributeID id) {
    cudaLaunchAttribute& attribute = m_attributes[m_config.numAttrs++];
    attribute.id = id;
    return attribute.val;
}

Launch& Launch::overlapped() {
    if (m_context.kernel_architecture >= 90)
        add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
    return *this;
}

Launch& Launch::in_clusters_of(int blocks) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {static_cast<unsigned>(blocks), 1, 1};
    return *this;
}

Launch& Launch::cooperative() {
    add(cudaLaunchAttributeCooperative).cooperative = 1;
    return *this;
}

void Launch::run(const void* kernel, const void* argument) const {
    void* arguments[] = {const_cast<void*>(argument)};
    check(cudaLaunchKernelExC(&m_config, kernel, arguments), "launching a kernel");
}

int Launch::most_active_clusters(const void* kernel) const {
    int clusters = 0;
    check(cudaOccupancyMaxActiveClusters(&clusters, kernel, &m_config), "counting the clusters that fit");
    return clusters;
}

}  // namespace rondo::cuda
