#pragma once

#include <climits>
#include <span>
#include <vector>

#include "cuda/grouped_products/job.h"

namespace rondo::cuda::grouped {

struct Size {
    int m, n, slabs;

    auto operator<=>(const Size&) const = default;
};

/// How one product of a group is divided.
struct Division {
    int width = 0, blocks = 0, share_slabs = 0, shares = 1;
    /// Microseconds.
    double cost = 0;
};

/// The partial sums of a product and of its a.
inline size_t partial_bytes(int64_t m, int64_t n, int64_t shares) {
    return shares > 1 ? round_up(shares * m * (n + 1) * sizeof(float), 16) : 0;
}

/// The fastest way for one product on up to this many blocks, with partial sums within `room` bytes.
Division divide_among(Format format, const Size& size, int blocks, size_t room, int most_shares = INT_MAX);

/// About what divide() would use, without its search.
size_t useful_room(std::span<const Size> sizes, int multiprocessors);

/// Shares out the multiprocessors so that the products end together, with partial sums within `room` bytes.
std::vector<Division> divide(Format format, std::span<const Size> sizes, int multiprocessors, size_t room);

}  // namespace rondo::cuda::grouped
