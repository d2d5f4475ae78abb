#include "naive/primitives.h"

namespace rondo::naive {
namespace {

using Matrix = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                          Eigen::OuterStride<>>;

Matrix matrix(const View& view, int64_t rows, int64_t columns) {
    return {&view.at<double>(0, 0, 0), rows, columns, Eigen::OuterStride<>(view.row_stride)};
}

/// Calls `use` with the view as a matrix of this size, after any transposition.
void with_operand(const View& view, bool transpose, int64_t rows, int64_t columns, auto use) {
    transpose ? use(matrix(view, columns, rows).transpose()) : use(matrix(view, rows, columns));
}

}  // namespace

void NaivePrimitives::matmul(const Matmul& product, Workspace /*workspace*/) {
    Matrix c = matrix(product.c, product.m, product.n);
    if (!product.accumulate) c.setZero();
    with_operand(product.a, product.transpose_a, product.m, product.k, [&](const auto& a) {
        with_operand(product.b, product.transpose_b, product.k, product.n,
                     [&](const auto& b) { c.noalias() += a * b; });
    });
}

}  // namespace rondo::naive
