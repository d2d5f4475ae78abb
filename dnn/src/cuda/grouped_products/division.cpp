#include "cuda/grouped_products/division.h"

#include <algorithm>
#include <cmath>

namespace rondo::cuda::grouped {
namespace {

// Times are in microseconds, estimated from the rates of an H200.
double slab_cost(Format format, const Size& size, int width) {
    constexpr double kLoadedLine = 1.6e-3;
    const double arithmetic = format == Format::FLOAT32 ? 0.15 + 0.0068 * width
                              : format == Format::TF32  ? 0.16 + 0.0030 * width
                                                        : 0.05 + 0.00235 * width;
    return std::max(arithmetic, kLoadedLine * (std::min(size.m, kTileRows) + std::min(size.n, width)));
}

/// Gives one block after another to the product that would end last.
std::vector<Division> balance(Format format, std::span<const Size> sizes, int multiprocessors, size_t room) {
    std::vector<Division> divisions;
    for (const Size& size : sizes) divisions.push_back(divide_among(format, size, 1, 0));
    std::vector<int> offered(sizes.size(), 1);
    for (int64_t left = multiprocessors - std::ssize(sizes); left > 0; --left) {
        const auto slowest = std::ranges::max_element(divisions, {}, &Division::cost);
        const size_t index = slowest - divisions.begin();
        const Size& size = sizes[index];
        room += partial_bytes(size.m, size.n, slowest->shares);
        const Division next = divide_among(format, size, ++offered[index], room);
        if (next.cost < slowest->cost) *slowest = next;
        room -= partial_bytes(size.m, size.n, slowest->shares);
    }
    return divisions;
}

}  // namespace

Division divide_among(Format format, const Size& size, int blocks, size_t room, int most_shares) {
    constexpr int kMostRounds = 3;
    constexpr double kItem = 0.4, kItemColumn = 0.008, kPartialByte = 5e-7;
    Division best{.cost = INFINITY};
    for (const int width : kTileWidths) {
        if (!has_width(format, width)) continue;
        const int64_t tiles = int64_t{ceil_div(size.m, kTileRows)} * ceil_div(size.n, width);
        // No shares, or as many as fill the blocks a whole number of times.
        for (int rounds = 0; rounds <= kMostRounds; ++rounds) {
            const int share_slabs =
                ceil_div(size.slabs, std::clamp<int64_t>(int64_t{rounds} * blocks / tiles, 1, most_shares));
            const int shares = ceil_div(size.slabs, share_slabs);
            const size_t bytes = partial_bytes(size.m, size.n, shares);
            const double item =
                share_slabs * slab_cost(format, size, width) + kItem + kItemColumn * std::min(size.n, width);
            const double cost = static_cast<double>(ceil_div(tiles * shares, blocks)) * item +
                                kPartialByte * static_cast<double>(bytes);
            if (bytes <= room && cost < best.cost)
                best = {width, static_cast<int>(std::min<int64_t>(blocks, tiles * shares)), share_slabs,
                        shares, cost};
        }
    }
    return best;
}

size_t useful_room(std::span<const Size> sizes, int multiprocessors) {
    // Wider tiles than square ones are fewer, and want more shares.
    constexpr double kForWideTiles = 1.5;
    constexpr int kLeastShareSlabs = 2;
    double tile_slabs = 0;
    for (const Size& size : sizes)
        tile_slabs += 1.0 * ceil_div(size.m, kTileRows) * ceil_div(size.n, kTileRows) * size.slabs;
    size_t bytes = 0;
    for (const Size& size : sizes) {
        const double blocks_a_tile = multiprocessors * (size.slabs / tile_slabs);
        const int shares = blocks_a_tile > 1 ? static_cast<int>(std::ceil(kForWideTiles * blocks_a_tile)) : 1;
        bytes += partial_bytes(size.m, size.n, std::min(shares, size.slabs / kLeastShareSlabs));
    }
    return bytes;
}

std::vector<Division> divide(Format format, std::span<const Size> sizes, int multiprocessors, size_t room) {
    constexpr double kSecondLaunch = 3;
    const auto cost = [](const std::vector<Division>& all) {
        return std::ranges::max(all, {}, &Division::cost).cost;
    };
    const std::vector<Division> whole = balance(format, sizes, multiprocessors, 0);
    const std::vector<Division> shared = balance(format, sizes, multiprocessors, room);
    return cost(shared) + kSecondLaunch < cost(whole) ? shared : whole;
}

}  // namespace rondo::cuda::grouped
