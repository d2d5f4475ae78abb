#include "cuda/split_product/division.h"

#include <algorithm>

namespace rondo::cuda::split {
namespace {

// Times are in microseconds.
constexpr double kBytesPerMicrosecond = 2.8e6;
constexpr size_t kMostImageBytes = size_t{32} << 20;
/// cuBLASLt takes up to this many lines as vectors, and pads more to a tile.
constexpr int64_t kVectorLines = 8;

double traffic(double floats) { return floats * sizeof(float) / kBytesPerMicrosecond; }

/// What cuBLASLt loses to a depth that it splits too little: most in its kernels without wgmma.
double depth_penalty(const Matmul& product) {
    constexpr double kMostDepth = 4096, kPerFirstDepth = 0.01, kFirstDepths = 512;
    constexpr int64_t kFewResults = 60000;
    if (!product.tf32 && product.transpose_b && std::min(product.m, product.n) <= 2 * kVectorLines) return 0;
    const auto depth = static_cast<double>(product.k);
    const double usual = (product.tf32 && !product.transpose_a ? 0.001 : 0.004) * std::min(depth, kMostDepth);
    const bool starts_slowly = !product.tf32 || product.m * product.n < kFewResults;
    return usual + (starts_slowly ? kPerFirstDepth * std::min(depth, kFirstDepths) : 0);
}

/// cuBLASLt has no fast TF32 kernel for a transposed a.
double library_cost(const Matmul& product, int multiprocessors) {
    constexpr double kStart = 2.5, kCopyLaunch = 1.3;
    constexpr int64_t kLeastTileLines = 64;
    const double terms_per_multiprocessor = product.tf32 ? (product.transpose_a ? 5e5 : 1.2e6) : 1.5e5;
    const int64_t fewer = std::min(product.m, product.n);
    const auto narrow = static_cast<double>(fewer <= kVectorLines ? fewer : round_up(fewer, kLeastTileLines));
    const auto wide = static_cast<double>(std::max(product.m, product.n));
    const auto depth = static_cast<double>(product.k);
    const double arithmetic = narrow * wide * depth / (terms_per_multiprocessor * multiprocessors);
    // Gathering costs the split product about half as much.
    const double copy =
        spares_a_copy(product) ? kCopyLaunch + traffic(static_cast<double>(product.m) * depth) : 0;
    return kStart + copy + depth_penalty(product) +
           std::max(arithmetic, traffic((narrow + wide) * depth + narrow * wide));
}

double pass_cost(const Division& division, int multiprocessors) {
    constexpr double kStart = 2.6, kItemPerLine = 0.011, kFold = 2.5;
    const double slab = division.parts == 2 ? 0.5 + 0.0064 * division.width : 0.4 + 0.003 * division.width;
    const int shares = ceil_div(division.pass_slabs, division.share_slabs);
    const int64_t items = int64_t{division.streamed_tiles()} * division.packed_tiles() * shares;
    const double depth = 1.0 * division.pass_slabs * kSlabDepth;
    const double results = 1.0 * shares * division.streamed_lines * division.packed_lines;
    const double busy = static_cast<double>(ceil_div(items, multiprocessors)) *
                        (division.share_slabs * slab + kItemPerLine * division.width);
    return kStart + traffic(2 * depth * division.packed_lines) +
           std::max(busy, traffic(depth * division.streamed_lines + results)) +
           (shares > 1 ? kFold + traffic(results) : 0);
}

/// With about this many shares; nothing if not one slab of the image fits beside their partial results.
std::optional<Division> divide_into(const Matmul& product, int width, int shares, int multiprocessors,
                                    size_t room) {
    Division division{.streams_b = product.n > product.m,
                      .streamed_lines = static_cast<int>(std::max(product.m, product.n)),
                      .packed_lines = static_cast<int>(std::min(product.m, product.n)),
                      .width = width,
                      .parts = product.tf32 ? 1 : 2};
    const auto partial_bytes = [&](int count) {
        return count > 1 ? count * product.m * product.n * sizeof(float) : 0;
    };
    const int64_t slabs = ceil_div(product.k, kSlabDepth);
    shares = static_cast<int>(ceil_div(slabs, ceil_div(slabs, shares)));
    const size_t slab_bytes = division.image_at(nullptr).slab_bytes();
    const size_t taken = round_up(partial_bytes(shares), MemoryPlan::kAlignment);
    const auto fitting =
        static_cast<int64_t>(std::min(room - std::min(room, taken), kMostImageBytes) / slab_bytes);
    if (fitting == 0) return std::nullopt;

    const int64_t passes = ceil_div(slabs, fitting);
    division.pass_slabs = static_cast<int>(ceil_div(slabs, passes));
    division.share_slabs = ceil_div(division.pass_slabs, shares);
    MemoryPlan memory;
    division.partials = memory.book(partial_bytes(ceil_div(division.pass_slabs, division.share_slabs)));
    division.image = memory.book(division.pass_slabs * slab_bytes);
    division.cost = static_cast<double>(passes) * pass_cost(division, multiprocessors);
    return division;
}

}  // namespace

bool spares_a_copy(const Matmul& product) {
    // Each tile of columns gathers a streamed a again.
    constexpr int64_t kFewColumns = 256;
    const bool is_ragged = product.transpose_b && !product.transpose_a && product.k % kPack != 0;
    return is_ragged && (product.n > product.m || product.n <= kFewColumns);
}

std::optional<Division> divide(const Matmul& product, int multiprocessors, size_t room) {
    constexpr int kMostRounds = 3;
    std::optional<Division> best;
    double least = library_cost(product, multiprocessors);
    for (const int width : kTileWidths) {
        const int64_t tiles = ceil_div(std::max(product.m, product.n), kTileLines) *
                              ceil_div(std::min(product.m, product.n), width);
        // No shares, or as many as fill the multiprocessors a whole number of times.
        for (int rounds = 0; rounds <= kMostRounds; ++rounds) {
            const int shares = std::max(static_cast<int>(rounds * multiprocessors / tiles), 1);
            const std::optional<Division> division =
                divide_into(product, width, shares, multiprocessors, room);
            if (!division || division->cost >= least) continue;
            best = division;
            least = division->cost;
        }
    }
    return best;
}

}  // namespace rondo::cuda::split
