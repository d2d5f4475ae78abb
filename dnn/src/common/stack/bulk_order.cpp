#include "common/stack/bulk_order.h"

#include <algorithm>

#include "common/device/product_groups.h"
#include "common/recurrent/rows.h"

namespace rondo::recurrent {
namespace {

/// A second buffer of this size is not worth saving.
constexpr size_t kSmallBytes = size_t{4} << 20;
/// Beside this, the products' scratch hardly counts.
constexpr size_t kLargeReserveBytes = size_t{512} << 20;

/// The room that all branches get together. Each needs less to split its sums than it would alone, since they
/// share the device too. But a 32-bit product may also keep an operand there.
size_t shared_room(const Problem& problem, bool spares_scratch) {
    if (problem.dtype.size() == 2) return size_t{8} << 20;
    return problem.tf32 && !spares_scratch ? size_t{12} << 20 : SIZE_MAX;
}

bool has_only_plain_biases(const Problem& problem) {
    return !problem.peephole && problem.cell != CellKind::LAYER_NORM_LSTM && problem.input_bias_rows == 1 &&
           problem.recurrent_bias_rows == 1;
}

}  // namespace

BulkOrder::BulkOrder(const Problem& problem, const Schedule& schedule, const Primitives& primitives) {
    constexpr int64_t kFewRows = 64;
    constexpr double kTinyProduct = 1e8;
    if (!primitives.has_branches()) return;
    const DType storage = primitives.storage_dtype(problem.dtype);
    const int64_t rows = schedule.chunk_steps * problem.batch;
    const int64_t width =
        std::max({problem.input_size, problem.layer_input_size(problem.layers - 1), problem.state_size()});
    const double terms = static_cast<double>(rows * problem.gates_width()) * static_cast<double>(width);
    const bool is_tiny = rows <= kFewRows && terms < kTinyProduct;
    const bool pads = problem.input_size % kPack != 0 || problem.hidden_size % kPack != 0 ||
                      problem.state_size() % kPack != 0;
    const Matmul largest{.m = problem.gates_width(),
                         .n = width,
                         .k = rows,
                         .a = {.dtype = storage.enumv()},
                         .tf32 = problem.tf32};
    grouped = problem.backward && !is_tiny && primitives.groups() != nullptr &&
              primitives.groups()->suit(largest, pads);
    folds_vectors = !grouped || !has_only_plain_biases(problem);
    together = problem.backward && is_tiny;
    const bool has_one_product = problem.backward && !problem.wants_dw && !schedule.defers_state_product;
    // Products fill each other's gaps, but large 32-bit ones each need much scratch.
    const bool spares_scratch = problem.backward && Reserve(problem, storage).bytes() >= kLargeReserveBytes;
    const bool can_share = problem.dtype.size() == 2 || terms < (problem.tf32 ? 1e10 : 1e9) || spares_scratch;
    most_branch_bytes = shared_room(problem, spares_scratch);
    side_by_side = !grouped && !together && !has_one_product && can_share;
    const bool stages_little = storage.size(schedule.lanes(problem) * rows * width) <= kSmallBytes;
    shares_staging = !problem.backward || !(together || ((grouped || side_by_side) && stages_little));
    last_fold_rows = 512;
}

}  // namespace rondo::recurrent
