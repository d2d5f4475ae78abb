#pragma once

#include "common/layer_checker.h"

namespace rondo::test {

/// A forward call with every output, and the param that normalizes `axes` axes of its data.
struct NormCase {
    param::LayerNorm param;
    NamedArguments arguments;

    explicit NormCase(const HostTensor& data, size_t axes = 1, param::LayerNormMode mode = {});
    /// With random data, weight and bias.
    static NormCase plain(const TensorShape& shape, DType dtype, Random& random);
    /// Also draws the mode, the optional tensors, their dtypes, alignment and aliasing.
    static NormCase drawn(const TensorShape& shape, DType dtype, Random& random, size_t axes = 1);

    CallMaker forward() const { return layer_norm_call(param); }
    CallMaker backward() const { return layer_norm_backward_call(param); }
    /// The backward call that follows a forward one with these outputs.
    NamedArguments backward_arguments(const NamedValues& results, Random& random) const;
    /// Holds both passes to the accuracy bound, under every algorithm.
    void check(LayerChecker& checker, Random& random) const;

private:
    HostTensor normalized_input() const;

    TensorShape m_row;
};

}  // namespace rondo::test
