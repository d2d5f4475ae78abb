// The bulk operations that a backend gives to the code in common/.
#pragma once

#include <functional>
#include <span>

#include "common/device/view.h"
#include "rondo/tensor.h"

namespace rondo {

/// c[m,n] = a·b, or c += a·b. The matrices are row-major; only their row strides count.
struct Matmul {
    int64_t m = 0, n = 0, k = 0;
    View a = {}, b = {}, c = {};
    bool transpose_a = false;
    bool transpose_b = false;
    bool accumulate = false;
    bool tf32 = false;
};

/// Zeroes each element with a probability and scales the others.
struct RandomMask {
    /// Seed and offset; null for no mask.
    const int64_t* state = nullptr;
    /// Tells the masks of one call apart.
    uint32_t stream = 0;
    float probability = 0;
    double scale = 1;
};

/// destination = mask(source + addend), converted. Zero outside `valid` and from a row's length on.
struct Transfer {
    View destination = {};
    Extent extent = {};
    /// An absent source reads as `fill`.
    View source = {};
    Extent valid = extent;
    View addend = {};
    float fill = 0;
    const int32_t* lengths = nullptr;
    RandomMask mask = {};
    /// The time of step 0, for the lengths and the mask.
    int64_t first_step = 0;
};

/// Row r of the destination gets the sum of source rows r, r + destination_rows, and so on, in a fixed order.
struct RowFold {
    View destination, source;
    int64_t destination_rows, source_rows;
    /// The source's rows are aligned and padded to kPack.
    int64_t columns;
    bool accumulate;
    /// Each step of the views is folded by itself.
    int64_t steps = 1;
};

/// Turns lengths and resets into one StepControl per step and row.
struct StepControlPlan {
    int32_t* controls;
    const int32_t* lengths;
    View resets;
    int64_t first_step, steps, total_steps, batch;
    bool reverse;
};

class ProductGroups;

/// All work is ordered as it is issued.
class Primitives {
public:
    virtual ~Primitives() = default;

    /// The dtype of the backend's own buffers for tensors of this dtype.
    virtual DType storage_dtype(DType dtype) const = 0;
    /// The scratch that lets matmul() run at full speed. The views need only their dtypes.
    virtual size_t matmul_workspace_bytes(const Matmul& product) const = 0;
    /// Microseconds beyond a launch, where the backend's algorithms differ in the bulk work that they need.
    virtual double matmul_cost(const Matmul& /*product*/) const { return 0; }
    virtual double transfer_cost(size_t /*bytes*/) const { return 0; }

    virtual void matmul(const Matmul& product, Workspace workspace) = 0;
    /// The transfers may run in any order.
    virtual void transfer(std::span<const Transfer> transfers) = 0;
    virtual void fold_rows(const RowFold& fold) = 0;
    virtual void plan_steps(const StepControlPlan& plan) = 0;

    /// Products and folds that may run in any order, so that a backend can give small ones a single launch.
    virtual void run_together(std::span<const Matmul> products, std::span<const RowFold> folds,
                              Workspace workspace) {
        for (const Matmul& product : products) matmul(product, workspace);
        for (const RowFold& fold : folds) fold_rows(fold);
    }

    /// Whether run_together() lets the product share a launch with others.
    virtual bool is_thin(const Matmul& /*product*/) const { return false; }
    /// For a·bᵀ where a is ragged, with rows that start anywhere and a k that is not whole packs, and b's
    /// rows are padded with zeros: whether run_together() is faster on that than on a padded copy of a.
    virtual bool prefers_ragged(const Matmul& /*product*/) const { return false; }

    /// Null unless the backend has them.
    virtual const ProductGroups* groups() const { return nullptr; }

    static constexpr int kMostBranches = 5;
    /// Whether side_by_side() can be faster than a loop.
    virtual bool has_branches() const { return false; }
    /// Calls work(branch) for branches that share nothing.
    virtual void side_by_side(int branches, const std::function<void(int)>& work) {
        for (int branch = 0; branch < branches; ++branch) work(branch);
    }
};

/// The dtype that sums and carried states have beside buffers of this dtype.
inline DType real_dtype(DType storage) { return storage == dtype::Float64() ? storage : dtype::Float32(); }

}  // namespace rondo
