#include "cuda/product_cost.h"

#include <algorithm>

namespace rondo::cuda {

double product_cost(const Matmul& product, int multiprocessors) {
    constexpr int64_t kLeastTileRows = 32;
    // For one multiprocessor.
    constexpr double kWrittenByte = 4.2e-5, kWeightByte = 3.2e-5;
    constexpr double kPacking = 2, kLeastPackedTerms = 2e7;
    const auto element = static_cast<double>(DType(product.a.dtype).size());
    const bool exact = element > 2 && !product.tf32;
    const double terms_per_microsecond = exact ? 7e5 : (element > 2 ? 1.45e6 : 3.2e6);
    const auto weights = static_cast<double>(product.n * product.k);
    const double arithmetic =
        static_cast<double>(std::max(product.m, kLeastTileRows)) * weights / terms_per_microsecond;
    const double traffic =
        element * (kWrittenByte * static_cast<double>(product.m * product.n) + kWeightByte * weights);
    return (arithmetic + traffic) / multiprocessors +
           (exact && static_cast<double>(product.m) * weights > kLeastPackedTerms ? kPacking : 0);
}

}  // namespace rondo::cuda
