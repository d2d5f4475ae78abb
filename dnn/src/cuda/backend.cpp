#include "common/factories.h"

#include <atomic>

#include "cuda/algorithms.h"
#include "cuda/layers.h"
#include "cuda/primitives.h"

namespace rondo {
namespace cuda {
namespace {

class DeviceGuard {
public:
    explicit DeviceGuard(int device) : m_device(device) {
        check(cudaGetDevice(&m_before), "reading the current device");
        if (m_before != device) check(cudaSetDevice(device), "selecting the handle's device");
    }
    DeviceGuard(const DeviceGuard&) = delete;
    DeviceGuard& operator=(const DeviceGuard&) = delete;
    ~DeviceGuard() {
        if (m_before != m_device) cudaSetDevice(m_before);
    }

private:
    int m_device;
    int m_before = 0;
};

class CudaBackend final : public Backend {
public:
    explicit CudaBackend(cudaStream_t stream) : m_context(stream), m_primitives(make_primitives(m_context)) {
        tables.recurrent.add(make_resident(m_context, *m_primitives));
        tables.recurrent.add(make_narrow(m_context, *m_primitives));
        tables.recurrent.add(make_solo(m_context, *m_primitives));
        tables.recurrent.add(make_compact(m_context, *m_primitives));
        tables.recurrent.add(make_tiled(m_context, *m_primitives));
        tables.recurrent.add(make_phased(m_context, *m_primitives));
        tables.recurrent.add(make_fused_step(m_context, *m_primitives));
        tables.recurrent.add(make_stepwise(m_context, *m_primitives));
        for (const RowPlacement placement : {RowPlacement::ON_CHIP, RowPlacement::SPLIT}) {
            tables.layer_norm.add(make_layer_norm(m_context, placement));
            tables.layer_norm_backward.add(make_layer_norm_backward(m_context, placement));
        }
        tables.matrix_mul.add(make_fused_product(m_context));
        tables.matrix_mul.add(make_cublas_lt_product(m_context, *m_primitives));
        tables.elemwise.add(make_elemwise(m_context));
    }

    const char* name() const override { return "cuda"; }
    void set_stream(cudaStream_t stream) override { m_context.stream = stream; }

    void synchronize() override {
        on_device([&] { check(cudaStreamSynchronize(m_context.stream), "waiting for the stream"); });
    }

    void check_errors() override {
        if (std::atomic_ref(*m_context.length_fault).exchange(0) != 0) {
            fail("lengths: an earlier call had a length outside 0 to T, and used the nearer of the two");
        }
    }

    bool uses_host_memory() const override { return false; }

    const char* misplacement(const void* pointer) const override {
        cudaPointerAttributes place{};
        check(cudaPointerGetAttributes(&place, pointer), "locating a pointer");
        if (place.type == cudaMemoryTypeDevice && place.device != m_context.device) {
            return "expected memory of the handle's GPU, got another GPU's";
        }
        const bool reachable = place.type != cudaMemoryTypeUnregistered && place.devicePointer == pointer;
        return reachable ? nullptr : "expected device memory, got a host address";
    }

    void on_device(const std::function<void()>& work) override {
        const DeviceGuard guard(m_context.device);
        work();
    }

    Primitives& primitives() override { return *m_primitives; }

private:
    Context m_context;
    std::unique_ptr<Primitives> m_primitives;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> make_cuda_backend(CUstream_st* stream) {
    return on_behalf_of([] { return "make_cuda"; },
                        [&] { return std::make_unique<cuda::CudaBackend>(stream); });
}

}  // namespace rondo
