#pragma once

#include <optional>

#include "common/device/primitives.h"

namespace rondo {

/// Where a matrix of sums ends up: destination = sums + addend. The views have no gaps in their rows, which
/// may start anywhere, and are Float32 or of the operands' dtype.
struct Outlet {
    View destination = {}, addend = {};
    /// Of each step; the sums beyond them are dropped.
    int64_t rows = 0, columns = 0;
    /// The sums have this many rows for each step of the views.
    int64_t step_rows = rows;
};

/// A product of matrices whose rows start on 16 bytes. At most one of them is transposed, and n is whole
/// packs.
struct GroupedProduct {
    /// `result` takes the place of its c.
    Matmul product;
    Outlet result;
    /// For a transposed a: if it has a destination, that gets the sums of a over the depth, as one column.
    Outlet sums_of_a = {};
    /// A second product of the same form, which is added to the first.
    View second_a = {}, second_b = {};
};

/// A matrix as the sum of several in Float32, each a step of the view. In a row they follow each other.
struct Shares {
    static constexpr int kMost = 8;

    View sums = {};
    int count = 0;
};

/// Runs independent products in a launch or two for all, and writes their results where they are wanted.
class ProductGroups {
public:
    virtual ~ProductGroups() = default;

    /// Whether products up to this size are faster in a group than through matmul(), which may need a copy to
    /// unpad each result. Here and below, the views need only their dtypes.
    virtual bool suit(const Matmul& largest, bool spare_copies) const = 0;
    /// The scratch that lets run() go at full speed.
    virtual size_t workspace_bytes(std::span<const Matmul> products) const = 0;
    /// The products have one dtype and precision.
    virtual void run(std::span<const GroupedProduct> products, Workspace workspace) const = 0;
    /// Leaves a·b in the workspace, for a caller that spares a launch by adding the shares as it reads them.
    /// Where matmul() is faster, it does nothing and gives no shares.
    virtual Shares run_in_shares(const Matmul& product, Workspace workspace) const = 0;
    /// Its microseconds beyond a launch, if it takes this product.
    virtual std::optional<double> cost_in_shares(const Matmul& product) const = 0;
};

}  // namespace rondo
