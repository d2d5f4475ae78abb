#include "common/factories.h"

#include "common/host_memory.h"
#include "common/recurrent/prepared_weights.h"
#include "cpu/layers/algorithms.h"
#include "cpu/primitives.h"
#include "cpu/recurrent/algorithms.h"
#include "cpu/recurrent/packing.h"

namespace rondo {
namespace cpu {
namespace {

class CpuBackend final : public Backend, public WeightPacker {
public:
    explicit CpuBackend(const CpuOptions& options) : m_context(options), m_primitives(m_context) {
        tables.recurrent.add(make_fused(m_context, m_primitives));
        tables.recurrent.add(make_stepwise(m_context, m_primitives));
        tables.layer_norm.add(make_layer_norm(m_context));
        tables.layer_norm_backward.add(make_layer_norm_backward(m_context));
        tables.matrix_mul.add(make_matrix_mul(m_context, m_primitives));
        tables.elemwise.add(make_vector_elemwise(m_context));
        tables.elemwise.add(make_scalar_elemwise(m_context));
    }

    const char* name() const override { return "cpu"; }
    bool uses_host_memory() const override { return true; }
    const char* misplacement(const void* pointer) const override { return m_regions.misplacement(pointer); }
    Primitives& primitives() override { return m_primitives; }

    void on_device(const std::function<void()>& work) override {
        const FloatMode mode;
        work();
    }

    const char* packed_format() const override { return m_context.kernels.name; }
    size_t packed_bytes(const recurrent::Model& model) const override {
        return why_not_fused(model) == nullptr ? PackedModel(model, m_context.kernels.lanes).bytes() : 0;
    }
    void pack(const recurrent::Model& model, const std::vector<recurrent::WeightSet>& padded,
              std::byte* packed) override {
        PackedModel(model, m_context.kernels.lanes).pack_padded(m_context, padded, packed);
    }

private:
    Context m_context;
    CpuPrimitives m_primitives;
    mutable HostRegions m_regions;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
    return on_behalf_of([] { return "make_cpu"; },
                        [&] { return std::make_unique<cpu::CpuBackend>(options); });
}

}  // namespace rondo
