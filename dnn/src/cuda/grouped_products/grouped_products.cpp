#include "cuda/grouped_products/grouped_products.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cuda/grouped_products/launcher.h"
#include "cuda/hopper_kernel.h"
#include "cuda/matmul_traits.h"

namespace rondo::cuda {
namespace grouped {
namespace {

bool load_kernels(const Context& context) {
    return std::ranges::all_of(std::array{Format::FLOAT16, Format::BFLOAT16, Format::TF32, Format::FLOAT32},
                               [&](Format format) {
                                   return load_hopper_kernel(context, multiply_kernel(format),
                                                             kMultiplyThreads, kMultiplySharedBytes);
                               });
}

/// Above this, split_product is faster in Float32: its Float16 parts multiply twice as fast as TF32 ones.
constexpr double kMostExactTerms = 4e8;

double terms(const Matmul& product) {
    return static_cast<double>(product.m) * static_cast<double>(product.n) * static_cast<double>(product.k);
}

/// Against a library's product and its launch that adds. Rows short of a tile cost as much as the tile.
bool gains_from_shares(const Matmul& product) {
    constexpr int64_t kMostResults = 1 << 19, kFewWeights = 4'500'000;
    constexpr double kFullEnough = 0.75;
    if (product.m * product.n > kMostResults) return false;
    const int64_t rows = round_up(product.m, kTileRows), weights = product.n * product.k;
    switch (format_of(product)) {
        case Format::TF32: return true;
        case Format::FLOAT32: return static_cast<double>(rows * weights) < kMostExactTerms;
        default:
            return weights <= kFewWeights ||
                   static_cast<double>(product.m) >= kFullEnough * static_cast<double>(rows);
    }
}

/// A block does not multiply while it writes a tile, which tells most on a short depth and a fast format.
double most_projection_terms(const Matmul& product) {
    constexpr int64_t kLongDepth = 512;
    switch (format_of(product)) {
        case Format::TF32: return INFINITY;
        case Format::FLOAT32: return 1e8;
        default: return product.k >= kLongDepth ? 2.5e9 : 1e9;
    }
}

}  // namespace
}  // namespace grouped

GroupedProducts::GroupedProducts(const Context& context)
    : m_context(context), m_available(grouped::load_kernels(context)) {}

bool GroupedProducts::suit(const Matmul& largest, bool spare_copies) const {
    constexpr int64_t kMostExtent = 1 << 28;
    if (!m_available || largest.a.dtype == DTypeEnum::Float64 ||
        std::max({largest.m, largest.n, largest.k}) >= kMostExtent)
        return false;
    // Large products fill the device by themselves.
    constexpr double kMostTerms = 4e9, kMostExactPaddedTerms = 1.5e9;
    if (format_of(largest) == Format::FLOAT32)
        return grouped::terms(largest) < (spare_copies ? kMostExactPaddedTerms : grouped::kMostExactTerms);
    return spare_copies || grouped::terms(largest) < kMostTerms;
}

size_t GroupedProducts::workspace_bytes(std::span<const Matmul> products) const {
    constexpr size_t kLeastRoom = size_t{4} << 20;
    std::vector<grouped::Size> sizes;
    size_t operands = 0;
    for (const Matmul& product : products) {
        if (product.m != 0) sizes.push_back(grouped::size_of({product, {}}));
        operands += DType(product.a.dtype).size(product.m * product.k);
    }
    // In proportion to the caller's own memory.
    return std::min(grouped::useful_room(sizes, m_context.multiprocessors),
                    std::max(operands / 8, kLeastRoom));
}

void GroupedProducts::run(std::span<const GroupedProduct> products, Workspace workspace) const {
    while (!products.empty()) {
        size_t count = 0;
        for (int terms = 0; count < products.size(); ++count) {
            terms += grouped::terms_of(products[count]);
            if (terms > grouped::kMostTerms) break;
        }
        launch(products.first(count), workspace);
        products = products.subspan(count);
    }
}

std::optional<grouped::Division> GroupedProducts::division_in_shares(const Matmul& product,
                                                                     size_t room) const {
    // The reader waits for each share, so more of them would cost it what they save here.
    constexpr size_t kMostRoom = size_t{8} << 20;
    if (!suit(product, true) || !grouped::gains_from_shares(product)) return std::nullopt;
    const Format format = format_of(product);
    const grouped::Size size = grouped::size_of({product, {}});
    room = std::min(room, kMostRoom);
    const grouped::Division& division = m_divisions_in_shares.find({format, room, size}, [&] {
        return grouped::divide_among(format, size, m_context.multiprocessors, room, Shares::kMost);
    });
    return division.shares > 1 ? std::optional(division) : std::nullopt;
}

std::optional<double> GroupedProducts::cost_in_shares(const Matmul& product) const {
    return division_in_shares(product, SIZE_MAX).transform([](const auto& division) {
        return division.cost;
    });
}

Shares GroupedProducts::run_in_shares(const Matmul& product, Workspace workspace) const {
    const auto division = division_in_shares(product, workspace.size);
    if (!division || !is_aligned(product.a) || !is_aligned(product.b)) return {};
    View sums = View::dense(workspace.raw_ptr, dtype::Float32(), 0, division->shares * product.n);
    sums.step_stride = product.n;
    auto launcher = grouped::Launcher::keeping_shares();
    launcher.add({product, {sums, {}, product.m, product.n}}, *division);
    launcher.launch(m_context, format_of(product));
    return {sums, division->shares};
}

std::optional<GroupedProduct> GroupedProducts::as_grouped(const Matmul& product) const {
    const bool has_form = product.transpose_b && !product.transpose_a && product.n % kPack == 0;
    if (!has_form || !suit(product, false) ||
        grouped::terms(product) > grouped::most_projection_terms(product) || !is_aligned(product.a) ||
        !is_aligned(product.b))
        return std::nullopt;
    View c = product.c;
    c.step_stride = 0;
    return GroupedProduct{product, {c, product.accumulate ? c : View{}, product.m, product.n}};
}

const std::vector<grouped::Division>& GroupedProducts::divisions_of(std::span<const GroupedProduct> products,
                                                                    size_t room) const {
    // The kernels index partial sums with an int.
    constexpr size_t kMostRoom = size_t{1} << 30;
    std::tuple key{format_of(products.front().product), std::min(room, kMostRoom),
                   std::vector<grouped::Size>{}};
    auto& [format, bytes, sizes] = key;
    sizes.reserve(products.size());
    for (const GroupedProduct& one : products) sizes.push_back(grouped::size_of(one));
    return m_divisions.find(key,
                            [&] { return grouped::divide(format, sizes, m_context.multiprocessors, bytes); });
}

void GroupedProducts::launch(std::span<const GroupedProduct> products, Workspace workspace) const {
    const std::vector<grouped::Division>& divisions = divisions_of(products, workspace.size);
    auto launcher = grouped::Launcher::adding_shares(workspace);
    for (size_t index = 0; index < products.size(); ++index) launcher.add(products[index], divisions[index]);
    launcher.launch(m_context, format_of(products.front().product));
}

}  // namespace rondo::cuda
