#pragma once

#include <memory>
#include <span>

#include "rondo/rondo.h"

namespace rondo::harness {

using recurrent::AnyParam;
using recurrent::Role;

struct Arguments {
    std::array<TensorND, recurrent::ROLE_COUNT> tensors;
    RecurrentExtras extras;
    /// Passes the flat weights and their gradient as one tensor per matrix.
    bool separate_weights = false;

    TensorND& operator[](Role role) { return tensors[role]; }
    const TensorND& operator[](Role role) const { return tensors[role]; }
};

/// Any recurrent operator behind one interface, with its arguments by role.
class AnyOperator {
public:
    static std::unique_ptr<AnyOperator> forward(Handle& handle, const AnyParam& param);
    static std::unique_ptr<AnyOperator> backward(Handle& handle, const AnyParam& param);
    virtual ~AnyOperator() = default;

    virtual OperatorBase& base() = 0;
    virtual std::span<const Role> inputs() const = 0;
    virtual std::span<const Role> outputs() const = 0;

    /// Sets the outputs' layouts.
    virtual void deduce(Arguments& arguments) const = 0;
    virtual size_t workspace_bytes(const Arguments& arguments) = 0;
    virtual std::vector<AlgorithmInfo> algorithms(const Arguments& arguments) const = 0;
    virtual void exec(const Arguments& arguments, Workspace workspace) = 0;

    // Sequence operators only.
    virtual TensorLayout weight_layout(const TensorLayout& x) const = 0;
    virtual std::vector<LayerWeights> split(const TensorLayout& x, const TensorND& flat) const = 0;
    virtual size_t prepared_bytes(const TensorLayout& x) const = 0;
    virtual std::shared_ptr<const PreparedWeights> prepare(const TensorLayout& x, const TensorND& flat,
                                                           Workspace storage) = 0;
};

}  // namespace rondo::harness
