#pragma once

#include <map>
#include <memory>
#include <optional>
#include <typeindex>

#include "cuda_scopes.h"
#include "pytorch.h"
#include "rondo/oprs/base.h"
#include "rondo/tensor.h"

namespace rondo::python {

enum class Pass : uint8_t { INFERENCE, TRAINING, BACKWARD };

/// The sole use of a handle on PyTorch's current stream or thread count. Handles are pooled and not kept per
/// thread, so that autograd's threads share them. The GIL guards the pool.
class HandleLease {
public:
    explicit HandleLease(nb::dlpack::device device);
    HandleLease(const HandleLease&) = delete;
    HandleLease& operator=(const HandleLease&) = delete;
    ~HandleLease();

    Handle* handle() const { return m_entry->handle.get(); }

    /// The operator that last served this pass, options and input, and so still holds their plan. An
    /// operator checks its plan against every call, so a collision only costs time.
    template <class Operator>
    Operator& operator_for(Pass pass, nb::handle options, const TensorLayout& input) {
        std::unique_ptr<OperatorBase>& slot = slot_for(typeid(Operator), pass, options, input);
        if (!slot) slot = handle()->create_operator<Operator>();
        return static_cast<Operator&>(*slot);
    }

    /// Calls exec(workspace) without the GIL.
    void run_with_workspace(nb::handle input, size_t bytes, const auto& exec) {
        const nb::object storage = workspace_storage(input, bytes);
        void* data = bytes == 0 ? nullptr : pytorch::describe(storage).data;
        const nb::gil_scoped_release released;
        exec(Workspace{static_cast<dt_byte*>(data), bytes});
    }

private:
    struct Entry {
        std::unique_ptr<Handle> handle;
        std::map<std::pair<size_t, std::type_index>, std::unique_ptr<OperatorBase>> operators = {};
        bool leased = false;
        nb::object kept_workspace = {};
        size_t kept_bytes = 0;
    };

    std::unique_ptr<OperatorBase>& slot_for(std::type_index type, Pass pass, nb::handle options,
                                            const TensorLayout& input);

    nb::object workspace_storage(nb::handle input, size_t bytes);

    std::optional<CurrentGpu> m_gpu;
    Entry* m_entry;
};

}  // namespace rondo::python
