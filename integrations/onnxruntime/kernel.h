#pragma once

#include "node.h"
#include "tensor.h"

namespace rondo::ort {

/// Memory from the session's arena, which all nodes share, for the length of one call.
class Scratch {
public:
    Scratch(OrtAllocator* allocator, size_t bytes);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    const Workspace& get() const { return m_memory; }

private:
    OrtAllocator* m_allocator;
    Workspace m_memory;
};

/// One run of one node.
class Call {
public:
    Call(const Node& node, OrtKernelContext* context, OrtAllocator* allocator)
        : m_node(node), m_context(context), m_allocator(allocator) {}

    Tensor input(size_t index) const;
    /// Allocates it, unless the node leaves it out.
    Tensor output(size_t index, Extents shape) const;
    Scratch scratch(size_t bytes) const { return {m_allocator, bytes}; }
    OrtKernelContext* context() const { return m_context.GetOrtKernelContext(); }

private:
    const Node& m_node;
    Ort::KernelContext m_context;
    OrtAllocator* m_allocator;
};

/// Runs one node. A constructor throws an Error with the reason if Rondo cannot run that node.
class Kernel {
public:
    virtual ~Kernel() = default;

    /// Offers a constant input while the session loads. A kernel that takes it must keep its own copy.
    virtual bool take_constant(size_t /*index*/, const Tensor& /*constant*/) { return false; }
    /// May be called on many threads at once.
    virtual void run(const Call& call) = 0;
};

using KernelMaker = std::unique_ptr<Kernel> (*)(const Node& node, int threads);

/// Wraps a kernel for the runtime, which then owns it.
OrtKernelImpl* hand_over(std::unique_ptr<Kernel> kernel, Node node, Ort::ConstKernelInfo info);

}  // namespace rondo::ort
