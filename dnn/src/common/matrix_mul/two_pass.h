// The algorithm that any backend can offer: Primitives::matmul(), then one pass for the epilogue.
#pragma once

#include <functional>

#include "common/matrix_mul/epilogue.h"

namespace rondo::matrix_mul {

/// The epilogue of some rows. The tensors start at the first of them.
struct EpilogueJob {
    Formula formula;
    EpilogueTensors tensors;
    /// Unrounded: in real_dtype() of the backend's storage dtype. Absent when k is 0.
    View product;
    int64_t rows, columns;
};

using EpiloguePass = std::function<void(const EpilogueJob&)>;

/// What the cost model knows of a device.
struct Speed {
    /// For Float32.
    double products_per_microsecond;
    double bytes_per_microsecond;
    /// How many times faster products of 16-bit types are. TF32 gets half of that.
    double narrow_gain = 1;
    double microseconds_per_pass = 0;
};

/// Works on fewer rows at a time where the workspace is limited.
std::unique_ptr<MatrixMulAlgorithm> make_two_pass(const char* name, Primitives& primitives, Speed speed,
                                                  EpiloguePass pass);

template <class Platform, class T, class Real>
struct EpiloguePacks {
    EpilogueJob job;
    int64_t packs_per_row;

    RONDO_INLINE void operator()(int64_t /*row*/, int64_t index) const {
        const auto row = static_cast<int>(index / packs_per_row);
        const auto column = static_cast<int>(index - row * packs_per_row) * kPack;
        const Epilogue<Platform, T, Real> steps(job.formula, job.tensors, job.columns);
        const Words<T> residuals[] = {steps.read(job.tensors.residuals[0], row, column),
                                      steps.read(job.tensors.residuals[1], row, column)};
        // The product's rows are padded to whole packs.
        const auto product =
            job.product ? Words<Real>::read(&job.product.at<Real>(0, row, column)) : Words<Real>{};
        Pack<Real> bias{}, sums[1];
        if (job.tensors.bias) add_pack<Platform>(bias, job.tensors.bias, 0, 0, column, job.columns - column);
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) sums[0].value[i] = product[i];
        steps.add_bias(sums, bias);
        if (job.tensors.pre_activation)
            steps.write(Words<T>::rounding(sums[0].value), job.tensors.pre_activation, row, column);
        steps.activate(sums);
        steps.join_residuals(sums, [&](int which, int /*pack*/) { return residuals[which]; });
        steps.apply_unary(sums);
        steps.write(Words<T>::rounding(sums[0].value), job.tensors.dst, row, column);
    }
};

/// The pass for any Platform (see common/device/pointwise_primitives.h). `LeastReal` is the product's type
/// beside tensors other than Float64.
template <class LeastReal, class Platform>
EpiloguePass epilogue_pass(Platform platform) {
    return [platform](const EpilogueJob& job) {
        const int64_t packs_per_row = ceil_div(job.columns, kPack);
        with_float_type<Platform>(job.tensors.dst.dtype, [&]<class T>(std::type_identity<T>) {
            platform.for_each(1, job.rows * packs_per_row,
                              EpiloguePacks<Platform, T, RealFor<T, LeastReal>>{job, packs_per_row});
        });
    };
}

}  // namespace rondo::matrix_mul
