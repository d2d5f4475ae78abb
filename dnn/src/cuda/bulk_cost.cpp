#include "cuda/bulk_cost.h"

#include <algorithm>

namespace rondo::cuda {

double product_cost(const Matmul& product, int multiprocessors) {
    constexpr int64_t kLeastTileRows = 32;
    // For one multiprocessor.
    constexpr double kWrittenByte = 4.2e-5, kWeightByte = 2.2e-5, kReadByte = 1.5e-5;
    constexpr double kHalfTerms = 4.8e6, kTf32Terms = 1.2e6, kExactTerms = 7e5;
    constexpr double kPacking = 1.6, kLeastPackedTerms = 2e7;
    const auto element = static_cast<double>(DType(product.a.dtype).size());
    const bool exact = element > 2 && !product.tf32;
    const double terms_per_microsecond = exact ? kExactTerms : (element > 2 ? kTf32Terms : kHalfTerms);
    const auto weights = static_cast<double>(product.n * product.k);
    const double arithmetic =
        static_cast<double>(std::max(product.m, kLeastTileRows)) * weights / terms_per_microsecond;
    const double traffic =
        element * (kReadByte * static_cast<double>(product.m * product.k) + kWeightByte * weights +
                   kWrittenByte * static_cast<double>(product.m * product.n));
    return (arithmetic + traffic) / multiprocessors +
           (exact && static_cast<double>(product.m) * weights > kLeastPackedTerms ? kPacking : 0);
}

double copy_cost(size_t bytes, int multiprocessors) {
    constexpr double kCopiedByte = 4.8e-5;
    return kCopiedByte * static_cast<double>(bytes) / multiprocessors;
}

double uncached_cost(double weight_bytes) {
    constexpr double kAllCached = 20e6, kNoneCached = 40e6, kBytesPerMicrosecond = 3.5e6;
    const double missed = std::clamp((weight_bytes - kAllCached) / (kNoneCached - kAllCached), 0.0, 1.0);
    return missed * weight_bytes / kBytesPerMicrosecond;
}

}  // namespace rondo::cuda
