#include "cuda/thin_products/thin_products.h"

#include <algorithm>
#include <optional>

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

/// A projection wins here only if all its blocks run at once, and each makes a trip or two to L2.
std::optional<Form> form_of_projection(const Matmul& product, int multiprocessors) {
    const int most_trips =
        format_of(product) == Format::FLOAT32 || format_of(product) == Format::TF32 ? 2 : 1;
    for (int trips = 1; trips <= most_trips; ++trips) {
        for (const Form form : {Form::WHOLE_DEPTH, Form::SHARED_DEPTH}) {
            const int panels = trips * kPanelsInFlight * (form == Form::SHARED_DEPTH ? kWarps : 1);
            if (panels_of(product) <= panels &&
                blocks_of(product, form) * trips <= int64_t{kBlocksAtOnce} * multiprocessors)
                return form;
        }
    }
    return std::nullopt;
}

}  // namespace

bool ThinProducts::take(const Matmul& product) {
    if (!has_form(product)) return false;
    const auto form =
        (product.transpose_b ? form_of_projection : form_of_gradient)(product, m_context.multiprocessors);
    if (!form) return false;
    auto& products = m_job.products;
    if (products.count == products.kCapacity || (products.count > 0 && format_of(product) != m_format))
        launch();
    m_format = format_of(product);
    products.add({product, *form}, blocks_of(product, *form));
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
