// docs/layer_norm.md has the equations and shapes.
#pragma once

#include "rondo/oprs/layer_operator.h"

namespace rondo {

/// Give the same extras to the size queries and to exec; only exec reads the pointers.
struct LayerNormExtras {
    /// Like data, and added to it before the norm.
    TensorND residual = {};
    /// An output like data: data + residual. It is the backward pass's data.
    TensorND sum = {};
};

struct LayerNormBackwardExtras {
    /// Like data: the gradient that reaches the sum from its other users. It is added to ddata.
    TensorND dsum = {};
};

/// Normalizes the trailing axes. weight, bias, mean and rstd may each be absent.
class RONDO_API LayerNormForward : public LayerOperator<param::LayerNorm> {
public:
    static constexpr size_t NR_INPUTS = 3;
    static constexpr size_t NR_OUTPUTS = 3;
    using LayerOperator::LayerOperator;

    static void deduce_layout_fwd_impl(const TensorLayout& data, const Param& param, TensorLayout& dst,
                                       TensorLayout& mean, TensorLayout& rstd);
    void deduce_layout(const TensorLayout& data, const TensorLayout& weight, const TensorLayout& bias,
                       TensorLayout& dst, TensorLayout& mean, TensorLayout& rstd) const;
    size_t get_workspace_in_bytes(const TensorLayout& data, const TensorLayout& weight,
                                  const TensorLayout& bias, const TensorLayout& dst, const TensorLayout& mean,
                                  const TensorLayout& rstd, const LayerNormExtras& extras = {});
    std::vector<AlgorithmInfo> get_all_algorithms_info(const TensorLayout& data, const TensorLayout& weight,
                                                       const TensorLayout& bias, const TensorLayout& dst,
                                                       const TensorLayout& mean, const TensorLayout& rstd,
                                                       const LayerNormExtras& extras = {}) const;
    void exec(const TensorND& data, const TensorND& weight, const TensorND& bias, const TensorND& dst,
              const TensorND& mean, const TensorND& rstd, Workspace workspace,
              const LayerNormExtras& extras = {});
};
using LayerNorm = LayerNormForward;

/// weight and each of the three gradients may be absent.
class RONDO_API LayerNormBackward : public LayerOperator<param::LayerNorm> {
public:
    static constexpr size_t NR_INPUTS = 5;
    static constexpr size_t NR_OUTPUTS = 3;
    using LayerOperator::LayerOperator;

    void deduce_layout(const TensorLayout& diff, const TensorLayout& data, const TensorLayout& weight,
                       const TensorLayout& mean, const TensorLayout& rstd, TensorLayout& ddata,
                       TensorLayout& dweight, TensorLayout& dbias) const;
    size_t get_workspace_in_bytes(const TensorLayout& diff, const TensorLayout& data,
                                  const TensorLayout& weight, const TensorLayout& mean,
                                  const TensorLayout& rstd, const TensorLayout& ddata,
                                  const TensorLayout& dweight, const TensorLayout& dbias,
                                  const LayerNormBackwardExtras& extras = {});
    std::vector<AlgorithmInfo> get_all_algorithms_info(const TensorLayout& diff, const TensorLayout& data,
                                                       const TensorLayout& weight, const TensorLayout& mean,
                                                       const TensorLayout& rstd, const TensorLayout& ddata,
                                                       const TensorLayout& dweight, const TensorLayout& dbias,
                                                       const LayerNormBackwardExtras& extras = {}) const;
    void exec(const TensorND& diff, const TensorND& data, const TensorND& weight, const TensorND& mean,
              const TensorND& rstd, const TensorND& ddata, const TensorND& dweight, const TensorND& dbias,
              Workspace workspace, const LayerNormBackwardExtras& extras = {});
};

}  // namespace rondo
