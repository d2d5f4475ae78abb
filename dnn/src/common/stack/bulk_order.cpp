#include "common/stack/bulk_order.h"

#include <algorithm>

namespace rondo::recurrent {
namespace {

/// A second buffer of this size is not worth saving.
constexpr size_t kSmallBytes = size_t{4} << 20;

/// The multiply-adds below which a product leaves a GPU room for others. Exact Float32 is slower per term.
double small_product(const Problem& problem) {
    return problem.dtype.size() == 2 || problem.tf32 ? 1e10 : 1e9;
}

}  // namespace

BulkOrder::BulkOrder(const Problem& problem, const Schedule& schedule, const Primitives& primitives) {
    constexpr int64_t kFewRows = 64;
    constexpr double kTinyProduct = 1e8, kTinyProjection = 2e7;
    if (!primitives.has_branches()) return;
    const DType storage = primitives.storage_dtype(problem.dtype);
    const int64_t rows = schedule.chunk_steps * problem.batch;
    const int64_t width =
        std::max({problem.input_size, problem.layer_input_size(problem.layers - 1), problem.state_size()});
    const double terms = static_cast<double>(rows * problem.gates_width()) * static_cast<double>(width);
    together = problem.backward ? rows <= kFewRows && terms < kTinyProduct : terms < kTinyProjection;
    const bool has_one_product = problem.backward && !problem.wants_dw && !schedule.defers_state_product;
    side_by_side = !together && !has_one_product && terms < small_product(problem);
    const bool stages_little = storage.size(schedule.lanes(problem) * rows * width) <= kSmallBytes;
    shares_staging = !problem.backward || !(together || (side_by_side && stages_little));
    last_fold_rows = 512;
}

}  // namespace rondo::recurrent
