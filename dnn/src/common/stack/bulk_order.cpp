#include "common/stack/bulk_order.h"

#include <algorithm>

namespace rondo::recurrent {
namespace {

/// A second buffer of this size is not worth saving.
constexpr size_t kSmallBytes = size_t{4} << 20;

/// Products fill each other's gaps. But the large 32-bit ones each need much scratch, which only a long
/// sequence's reserve outweighs.
bool can_share_device(const Problem& problem, const Schedule& schedule, double terms) {
    constexpr int64_t kManyChunks = 4;
    return problem.dtype.size() == 2 || terms < (problem.tf32 ? 1e10 : 1e9) ||
           (problem.backward && schedule.chunks(problem) >= kManyChunks);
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
    together = problem.backward && rows <= kFewRows && terms < kTinyProduct;
    const bool has_one_product = problem.backward && !problem.wants_dw && !schedule.defers_state_product;
    side_by_side = !together && !has_one_product && can_share_device(problem, schedule, terms);
    const bool stages_little = storage.size(schedule.lanes(problem) * rows * width) <= kSmallBytes;
    shares_staging = !problem.backward || !(together || (side_by_side && stages_little));
    last_fold_rows = 512;
}

}  // namespace rondo::recurrent
