// The Checker of the operators that take plain tensors: LayerNorm, MatrixMul and Elemwise.
#pragma once

#include <map>
#include <string>

#include "common/backend_test.h"

namespace rondo::test {

/// One tensor of a call. It is absent if its layout is.
struct Argument {
    TensorLayout layout = {};
    /// An input's values. An output has none.
    std::vector<double> values = {};
    /// Elements by which it misses the allocator's alignment.
    size_t shift = 0;
    /// For an output: the input whose memory it takes.
    std::string replaces = {};

    static Argument of(const HostTensor& host) { return {host.layout(), host.values}; }
};

using NamedArguments = std::map<std::string, Argument>;
using NamedTensors = std::map<std::string, TensorND>;
using NamedValues = std::map<std::string, HostTensor>;

/// An operator with its param set, whose tensors are given by name. A name that is left out is absent.
struct LayerCall {
    std::shared_ptr<OperatorBase> op;
    std::function<std::vector<AlgorithmInfo>(NamedTensors)> algorithms;
    std::function<size_t(NamedTensors)> workspace_size;
    std::function<void(NamedTensors, Workspace)> exec;
};

using CallMaker = std::function<LayerCall(Handle&)>;

CallMaker layer_norm_call(const param::LayerNorm& param);
CallMaker layer_norm_backward_call(const param::LayerNorm& param);
CallMaker matrix_mul_call(const param::MatrixMul& param);
CallMaker residual_matrix_mul_call(const param::ResidualMatrixMul& param);
/// The sources are "0", "1" and so on.
CallMaker elemwise_call(param::ElemwiseMode mode);

/// A call's tensors in a backend's memory. Outputs start as NaN.
struct PlacedArguments {
    PlacedArguments(const Handle& handle, const NamedArguments& arguments);

    std::map<std::string, std::shared_ptr<Tensor>> tensors;
    NamedTensors views;
};

/// Runs a call under every algorithm of a backend that accepts it. Afterwards every guard byte must be intact
/// and every input unchanged.
class LayerChecker {
public:
    explicit LayerChecker(Handle& handle) : m_handle(handle) {}

    /// Hands each algorithm's outputs to `inspect`.
    void inspect(const CallMaker& make, const NamedArguments& arguments,
                 const std::function<void(const NamedValues&)>& inspect);
    /// Holds each output that `expected` names to the accuracy bound of `dtype`.
    void check(const CallMaker& make, const NamedArguments& arguments, const NamedValues& expected,
               double bound);
    /// The default algorithm's outputs.
    NamedValues run(const CallMaker& make, const NamedArguments& arguments,
                    const ExecutionPolicy& policy = {});
    /// Passes if exec throws an Error that holds each of `parts`, and writes nothing.
    ::testing::AssertionResult refuses(const CallMaker& make, const NamedArguments& arguments,
                                       std::initializer_list<std::string> parts);

    /// How many calls the algorithm has run.
    int runs(const std::string& algorithm) { return m_runs[algorithm]; }

private:
    Handle& m_handle;
    std::map<std::string, int> m_runs;
};

/// The same values in Float64 and in plain memory, run on the naive backend.
NamedValues reference_results(const CallMaker& make, const NamedArguments& arguments);

inline const DType kFloatTypes[] = {dtype::Float16(), dtype::BFloat16(), dtype::Float32(), dtype::Float64()};

inline DType statistics_dtype(DType data) { return data == dtype::Float64() ? data : dtype::Float32(); }

inline bool one_in(size_t count, Random& random) { return random() % count == 0; }

}  // namespace rondo::test
