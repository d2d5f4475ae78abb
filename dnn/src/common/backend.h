#pragma once

#include <functional>
#include <memory>

#include "common/algorithm_table.h"
#include "common/device/primitives.h"

namespace rondo {

namespace recurrent {
struct Problem;
struct Tensors;
using Table = AlgorithmTable<Problem, Tensors>;
}  // namespace recurrent

namespace layer_norm {
struct Problem;
struct ForwardTensors;
struct BackwardTensors;
}  // namespace layer_norm

namespace matrix_mul {
struct Problem;
struct Tensors;
}  // namespace matrix_mul

namespace elemwise {
struct Problem;
struct Tensors;
}  // namespace elemwise

/// What a Handle holds: a device, its primitives and one algorithm table per operator family.
class Backend {
public:
    virtual ~Backend() = default;

    virtual const char* name() const = 0;
    virtual void set_stream(CUstream_st* /*stream*/) { fail("the {} backend has no stream", name()); }
    virtual void synchronize() {}
    virtual void check_errors() {}

    /// Whether the host can read the tensors that this backend takes.
    virtual bool uses_host_memory() const = 0;
    /// Why the backend cannot use this non-null pointer; null if it can.
    virtual const char* misplacement(const void* pointer) const = 0;
    /// Runs `work` with the backend's device current.
    virtual void on_device(const std::function<void()>& work) { work(); }

    virtual Primitives& primitives() = 0;

    /// Each backend fills these when it is made.
    struct Tables {
        recurrent::Table recurrent;
        AlgorithmTable<layer_norm::Problem, layer_norm::ForwardTensors> layer_norm;
        AlgorithmTable<layer_norm::Problem, layer_norm::BackwardTensors> layer_norm_backward;
        /// Serves MatrixMul and ResidualMatrixMul.
        AlgorithmTable<matrix_mul::Problem, matrix_mul::Tensors> matrix_mul;
        AlgorithmTable<elemwise::Problem, elemwise::Tensors> elemwise;
    } tables;
};

}  // namespace rondo
