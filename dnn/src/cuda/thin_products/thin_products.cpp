#include "cuda/thin_products/thin_products.h"

#include <algorithm>
#include <cmath>

namespace rondo::cuda {
namespace {

using namespace thin;

Format format_of(const Matmul& product) {
    if (product.a.dtype == DTypeEnum::Float32) return product.tf32 ? Format::TF32 : Format::FLOAT32;
    return product.a.dtype == DTypeEnum::Float16 ? Format::FLOAT16 : Format::BFLOAT16;
}

bool has_form(const Matmul& product) {
    constexpr int64_t kMostExtent = 1 << 24;
    const auto aligned = [](View matrix) {
        matrix.step_stride = 0;
        return matrix.row_stride < kMostExtent &&
               matrix.rows_aligned_to(static_cast<int>(16 / DType(matrix.dtype).size()));
    };
    const auto [least, most] = std::minmax({product.m, product.n, product.k});
    const bool whole_packs =
        product.n % kPack == 0 && (product.transpose_a ? product.m : product.k) % kPack == 0;
    return product.a.dtype != DTypeEnum::Float64 && !(product.transpose_a && product.transpose_b) &&
           whole_packs && least > 0 && most < kMostExtent && aligned(product.a) && aligned(product.b) &&
           aligned(product.c);
}

int64_t blocks_of(const Matmul& product, Form form) {
    return ceil_div(product.m, tile_of(form).rows) * ceil_div(product.n, tile_of(form).columns);
}

double panels_of(const Matmul& product) {
    return static_cast<double>(DType(product.a.dtype).size(product.k)) / kPanelBytes;
}

/// Microseconds for a multiprocessor to ask L2 for up to a panel of one row.
constexpr double kRequest = 1.4e-3;

/// The slower of the warps' trips to L2 and the requests that they make of it.
double cost_of(const Matmul& product, Form form, int multiprocessors) {
    constexpr double kTrip = 0.8, kShortTrip = 1.2;
    // Most of these requests end in L1.
    constexpr double kWholeDepthPanel = 0.15, kWholeDepthBlock = 0.15;
    const auto depth = static_cast<double>(product.k);
    const double panels = panels_of(product);
    const double rounds = static_cast<double>(blocks_of(product, form)) / multiprocessors;
    const auto slower = [&](double waits, double busy) {
        return std::max(waits * std::max(rounds / kBlocksAtOnce, 1.0), rounds * busy);
    };
    if (form == Form::SHORT_DEPTH) return slower(kShortTrip * panels, 2 * kWarps * depth * kRequest);
    const double trips = std::ceil(panels / kPanelsInFlight);
    if (form == Form::WHOLE_DEPTH)
        return slower(kTrip * trips,
                      kWholeDepthBlock + kWholeDepthPanel * panels * (product.transpose_b ? 1 : 2));
    const double requests = (product.transpose_b ? kWarpTile.columns * panels : depth) +
                            panels * static_cast<double>(std::min<int64_t>(product.m, kWarpTile.rows));
    return slower(kTrip * std::max(trips / kWarps, 1.0), requests * kRequest);
}

/// What a kernel that reads each operand once would cost beyond this launch. Backward's products also save
/// their own launches, by sharing one.
double library_cost(const Matmul& product, int multiprocessors) {
    const Format format = format_of(product);
    const double start = format == Format::FLOAT32
                             ? (product.transpose_b ? 5 : 8)
                             : (product.transpose_b ? (format == Format::TF32 ? 2.8 : 1.7) : 4);
    return start +
           2 * static_cast<double>(product.m + product.n) * panels_of(product) / multiprocessors * kRequest;
}

}  // namespace

bool ThinProducts::take(const Matmul& product) {
    if (!has_form(product)) return false;
    const auto cost = [&](Form form) { return cost_of(product, form, m_context.multiprocessors); };
    const Form form = product.transpose_a ? Form::SHORT_DEPTH
                                          : std::ranges::min(Form::WHOLE_DEPTH, Form::SHARED_DEPTH, {}, cost);
    if (cost(form) >= library_cost(product, m_context.multiprocessors)) return false;
    auto& products = m_job.products;
    if (products.count == products.kCapacity || (products.count > 0 && format_of(product) != m_format))
        launch();
    m_format = format_of(product);
    products.add({product, form}, blocks_of(product, form));
    return true;
}

bool ThinProducts::take(const RowFold& fold) {
    constexpr int64_t kMostRows = 1024, kMostColumns = 1 << 24;
    if (fold.destination_rows != 1 || fold.accumulate || fold.source.dtype == DTypeEnum::Float64 ||
        fold.destination.column_stride != 1 || fold.source_rows > kMostRows ||
        fold.steps * fold.columns > kMostColumns)
        return false;
    const auto blocks =
        fold.steps * static_cast<int64_t>(ceil_div(DType(fold.source.dtype).size(fold.columns), kFoldBytes));
    if (m_job.folds.count == m_job.folds.kCapacity) launch();
    m_job.folds.add(fold, blocks);
    return true;
}

void ThinProducts::launch() {
    if (const int blocks = m_job.folds.blocks() + m_job.products.blocks(); blocks > 0)
        Launch(m_context, dim3(blocks), dim3(kThreads)).overlapped().run(kernel_address(m_format), &m_job);
    m_job.folds.count = m_job.products.count = 0;
}

}  // namespace rondo::cuda
