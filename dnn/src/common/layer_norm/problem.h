// What a backend's LayerNorm algorithms see: dense rows, and no axes.
#pragma once

#include "common/algorithm.h"
#include "common/device/primitives.h"

namespace rondo::layer_norm {

struct Problem {
    DType dtype;
    int64_t rows = 0;
    int64_t width = 0;
    double eps = 0;
    bool rms = false;
    /// Forward is given a residual, or backward a dsum.
    bool has_addend = false;
    /// Backward writes dweight, dbias or both.
    bool wants_column_sums = false;

    bool operator==(const Problem&) const = default;
    bool empty() const { return rows == 0; }
};

/// Matrices are [rows, width] in the problem's dtype; mean and rstd are [rows, 1] in real_dtype(); weight and
/// bias are [1, width], each in either of the two. All but data and dst may be absent.
/// dst and sum may each be exactly data or residual.
struct ForwardTensors {
    View data, residual, weight, bias;
    /// The sum is rounded to the dtype before the norm, whether or not it is stored.
    View dst, sum, mean, rstd;
};

/// mean is absent under RMS. weight, dsum and any gradient may be absent. ddata may be exactly diff or dsum.
struct BackwardTensors {
    View diff, data, weight, mean, rstd, dsum;
    View ddata, dweight, dbias;
};

using ForwardAlgorithm = Algorithm<Problem, ForwardTensors>;
using BackwardAlgorithm = Algorithm<Problem, BackwardTensors>;

}  // namespace rondo::layer_norm
