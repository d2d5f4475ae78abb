#include "kernel.h"

namespace rondo::ort {
namespace {

class RuntimeKernel : public OrtKernelImpl {
public:
    RuntimeKernel(std::unique_ptr<Kernel> kernel, Node node, Ort::ConstKernelInfo info)
        : OrtKernelImpl{},
          m_kernel(std::move(kernel)),
          m_node(std::move(node)),
          m_allocator(allocator_of(info)) {
        ort_version_supported = kApiVersion;
        Release = [](OrtKernelImpl* self) noexcept { delete &of(self); };
        Compute = [](OrtKernelImpl* self, OrtKernelContext* context) noexcept {
            return status_of([&] { of(self).run(context); });
        };
        PrePackWeight = [](OrtKernelImpl* self, const OrtValue* constant, int index, OrtAllocator*,
                           OrtSharedPrePackedWeightCache*, bool* taken) noexcept {
            return status_of([&] { *taken = of(self).offer(index, Tensor(constant)); });
        };
    }

private:
    static RuntimeKernel& of(OrtKernelImpl* self) { return *static_cast<RuntimeKernel*>(self); }

    static Ort::Allocator allocator_of(Ort::ConstKernelInfo info) {
        OrtAllocator* allocator = nullptr;
        Ort::ThrowOnError(Ort::GetApi().KernelInfoGetAllocator(info, OrtMemTypeDefault, &allocator));
        return Ort::Allocator(allocator);
    }

    void run(OrtKernelContext* context) { m_kernel->run({m_node, context, m_allocator}); }

    /// The runtime names the node in the errors of a run, but not in these.
    bool offer(int index, const Tensor& constant) {
        try {
            return m_kernel->take_constant(index, constant);
        } catch (const Error& refusal) {
            fail(m_node.label(), ": ", refusal.what());
        }
    }

    std::unique_ptr<Kernel> m_kernel;
    Node m_node;
    Ort::Allocator m_allocator;
};

}  // namespace

Scratch::Scratch(OrtAllocator* allocator, size_t bytes) : m_allocator(allocator) {
    if (bytes != 0) m_memory = {static_cast<std::byte*>(allocator->Alloc(allocator, bytes)), bytes};
}

Scratch::~Scratch() {
    if (m_memory.raw_ptr != nullptr) m_allocator->Free(m_allocator, m_memory.raw_ptr);
}

Tensor Call::input(size_t index) const {
    return m_node.has_input(index) ? Tensor(m_context.GetInput(index)) : Tensor();
}

Tensor Call::output(size_t index, Extents shape) const {
    return m_node.has_output(index) ? Tensor(m_context.GetOutput(index, shape.data(), shape.size()))
                                    : Tensor();
}

OrtKernelImpl* hand_over(std::unique_ptr<Kernel> kernel, Node node, Ort::ConstKernelInfo info) {
    return new RuntimeKernel(std::move(kernel), std::move(node), info);
}

}  // namespace rondo::ort
