#include "cuda/thin_products/thin_products.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "cuda/matmul_traits.h"

namespace rondo::cuda {
namespace {

using namespace thin;

bool is_ragged(const Matmul& product) {
    return !is_aligned(product.a) || (product.transpose_a ? product.m : product.k) % kPack != 0;
}

bool has_form(const Matmul& product) {
    constexpr int64_t kMostExtent = 1 << 24;
    const auto [least, most] = std::minmax({product.m, product.n, product.k});
    return product.a.dtype != DTypeEnum::Float64 && !(product.transpose_a && product.transpose_b) &&
           product.n % kPack == 0 && least > 0 &&
           std::max({most, product.a.row_stride, product.b.row_stride, product.c.row_stride}) < kMostExtent &&
           (product.transpose_b || !is_ragged(product)) && is_aligned(product.b) && is_aligned(product.c);
}

int64_t blocks_of(const Matmul& product, Form form) {
    return ceil_div(product.m, tile_of(form).rows) * ceil_div(product.n, tile_of(form).columns);
}

double panels_of(const Matmul& product) {
    return static_cast<double>(DType(product.a.dtype).size(product.k)) / kPanelBytes;
}

/// Compares, in microseconds, the warps' trips to L2 and the requests that they make of it with a launch of
/// its own for a kernel that reads each operand once.
std::optional<Form> form_of_gradient(const Matmul& product, int multiprocessors) {
    constexpr double kRequest = 1.4e-3, kOwnLaunch = 4;
    const Form form = product.transpose_a ? Form::SHORT_DEPTH : Form::SHARED_DEPTH;
    const auto depth = static_cast<double>(product.k);
    const double panels = panels_of(product);
    // A request is for up to a panel of one row.
    const double requests =
        product.transpose_a
            ? 2 * kWarps * depth
            : depth + panels * static_cast<double>(std::min<int64_t>(product.m, kWarpTile.rows));
    const double waits = product.transpose_a ? 1.2 * panels : 0.8 * panels / (kWarps * kPanelsInFlight);
    const double rounds = static_cast<double>(blocks_of(product, form)) / multiprocessors;
    const double cost = std::max(waits * std::max(rounds / kBlocksAtOnce, 1.0), rounds * requests * kRequest);
    const double once = static_cast<double>(product.m + product.n) * panels / multiprocessors * kRequest;
    // An exact product of its own takes three launches.
    const double alone = kOwnLaunch * (format_of(product) == Format::FLOAT32 ? 2 : 1) + 2 * once;
    return cost < alone ? std::optional(form) : std::nullopt;
}

/// In microseconds, for `alike` such products in one launch. Fitted on an H100.
double projection_cost(const Matmul& product, Form form, int alike, int multiprocessors) {
    constexpr double kBlock = 1.6, kTrip = 0.2, kWarpPanel = 0.022, kExactness = 1.4, kRaggedPanels = 2.5;
    const bool whole = form == Form::WHOLE_DEPTH;
    const double panels = std::ceil(panels_of(product));
    const double blocks = std::ceil(static_cast<double>(alike * blocks_of(product, form)) / multiprocessors);
    const double waits = std::ceil(blocks / kBlocksAtOnce) *
                         (kBlock + (whole ? kTrip * std::ceil(panels / kPanelsInFlight) : 0));
    const bool is_slow = is_ragged(product) && product.a.dtype != DTypeEnum::Float32;
    const double loads = blocks * panels * (whole ? kWarps : 1) * kWarpPanel * (is_slow ? kRaggedPanels : 1);
    return (waits + loads) * (format_of(product) == Format::FLOAT32 ? kExactness : 1);
}

/// What the other kernels take over a projection that is too small to keep them busy.
double cost_otherwise(const Matmul& product) {
    constexpr double kStarts[] = {2.6, 2.6, 3.7, 4.4}, kPanel = 0.05, kMostPanels = 80, kPadding = 1.3;
    return kStarts[static_cast<int>(format_of(product))] +
           kPanel * std::min(panels_of(product), kMostPanels) + (is_ragged(product) ? kPadding : 0);
}

std::optional<Form> form_of_projection(const Matmul& product, int alike, int multiprocessors) {
    const auto cheapest = [&](int count) {
        return std::min(
            std::pair{projection_cost(product, Form::WHOLE_DEPTH, count, multiprocessors), Form::WHOLE_DEPTH},
            std::pair{projection_cost(product, Form::SHARED_DEPTH, count, multiprocessors),
                      Form::SHARED_DEPTH});
    };
    return cheapest(1).first < cost_otherwise(product) ? std::optional(cheapest(alike).second) : std::nullopt;
}

std::optional<Form> form_of(const Matmul& product, int alike, int multiprocessors) {
    if (!has_form(product)) return std::nullopt;
    return product.transpose_b ? form_of_projection(product, alike, multiprocessors)
                               : form_of_gradient(product, multiprocessors);
}

}  // namespace

bool ThinProducts::suits(const Matmul& product) const {
    return form_of(product, 1, m_context.multiprocessors).has_value();
}

bool ThinProducts::take(const Matmul& product, int alike) {
    const std::optional<Form> form = form_of(product, alike, m_context.multiprocessors);
    if (!form) return false;
    auto& products = m_job.products;
    if (products.is_full() || (products.count > 0 && format_of(product) != m_format)) launch();
    m_format = format_of(product);
    products.add({product, *form, is_ragged(product)}, blocks_of(product, *form));
    return true;
}

bool ThinProducts::take(const RowFold& fold) {
    constexpr int64_t kMostRows = 1024, kMostColumns = 1 << 24;
    if (fold.destination_rows != 1 || fold.source.dtype == DTypeEnum::Float64 ||
        fold.destination.column_stride != 1 || fold.source_rows > kMostRows ||
        fold.steps * fold.columns > kMostColumns)
        return false;
    const auto blocks =
        fold.steps * static_cast<int64_t>(ceil_div(DType(fold.source.dtype).size(fold.columns), kFoldBytes));
    if (m_job.folds.is_full()) launch();
    m_job.folds.add(fold, blocks);
    return true;
}

void ThinProducts::launch() {
    if (const int blocks = m_job.folds.blocks() + m_job.products.blocks(); blocks > 0)
        Launch(m_context, dim3(blocks), dim3(kThreads)).overlapped().run(kernel_address(m_format), &m_job);
    m_job.folds.count = m_job.products.count = 0;
}

}  // namespace rondo::cuda
