// How the threads of a LayerNorm kernel share out the rows, and what the host hands to the kernels.
//
// A team of threads takes every `teams`-th row. It moves the aligned 16-byte vectors inside a row whole, and
// its first lanes take one each of the elements before and after them: the edges. The step between a team's
// rows is a whole number of vectors, so each thread meets the same columns in every row: their weights and
// gradients stay in its registers.
#pragma once

#include "common/layer_norm/problem.h"
#include "cuda/context.h"

namespace rondo::cuda::row_norm {

using layer_norm::BackwardTensors;
using layer_norm::ForwardTensors;
using layer_norm::Problem;

constexpr int kWarp = 32;
constexpr int kVectorBytes = 16;
constexpr int kLineBytes = 128;
constexpr int kMostThreads = 512;
/// That a thread may have under way beyond the one that it waits for.
constexpr int kMostRowsAhead = 4;
constexpr int kMostLag = 2;
constexpr int kElementCounts[] = {8, 16, 24, 32};
/// A Moments holds this many numbers.
constexpr int kMomentsSize = 4;

/// How the blocks that share a row learn each other's sums.
enum class Link : uint8_t {
    /// A team is within one block.
    NONE,
    CLUSTER,
    /// Through the workspace, in a cooperative launch.
    GRID,
    /// Through the workspace, from one launch to the next.
    PASSES,
};

struct Tiling {
    /// Of each row, per thread, not counting edges.
    int elements = 0;
    /// A team's threads in one block: a power of two up to a warp, or whole warps.
    int team_threads = 0;
    int teams_per_block = 1;
    /// The blocks that share a row.
    int pieces = 1;
    Link link = Link::NONE;
    /// While a row's sums travel between blocks, they measure so many more rows. Under Link::CLUSTER it is 1.
    int lag = 0;
    /// The sets of `pieces` blocks in the grid.
    int groups = 1;
    /// The teams that work.
    int teams = 1;
    /// The matrices that the kernel reads.
    int inputs = 1;
    /// The rows in a thread's queue, the vectors that each takes, and how many of those are for edges.
    int stages = 1;
    int stage_slots = 0, edge_slots = 0;
    /// Of one row for each of a block's threads.
    int stage_bytes = 0;
    /// Shared memory holds the row queue, and from here on the teams' messages.
    int queue_bytes = 0;
    int shared_bytes = 0;
    /// The rows that a thread draws into the cache while the kernel before ends; 0 if it starts after that.
    int early_turns = 1;

    RONDO_INLINE int workers() const { return team_threads * teams_per_block; }
    /// A warp that only carries messages.
    RONDO_INLINE bool has_courier() const { return link == Link::CLUSTER || link == Link::GRID; }
    RONDO_INLINE int threads() const { return workers() + (has_courier() ? kWarp : 0); }
    RONDO_INLINE int team_warps() const { return static_cast<int>((team_threads + kWarp - 1U) / kWarp); }
};

enum class Pass : uint8_t {
    WHOLE,
    /// Writes each block's Moments, and nothing else.
    MEASURE,
    /// Reads each row's Moments.
    FINISH,
};

/// How much a kernel leaves to run time. A row is so little work that each branch shows.
enum class Form : uint8_t {
    /// Link::NONE, no residual or dsum, and Rows::vectorized.
    PLAIN,
    /// The same with Link::CLUSTER or Link::GRID.
    LINKED,
    GENERAL,
};

struct Rows {
    Tiling tiling;
    /// The elements of a row, and of a matrix.
    int64_t width, elements;
    /// The quotient and the remainder of the rows over the teams.
    int full_turns, spare_rows;
    /// The elements from one row of a team to its next.
    int64_t turn_stride;
    float inverse_width, eps;
    bool rms;
    Pass pass = Pass::WHOLE;
    /// Whether all matrices lie alike against vector boundaries, and by how many elements they start past
    /// one.
    bool vectorized = false;
    int phase = 0;
    void* moments = nullptr;
};

template <class Tensors>
struct Job {
    Rows rows;
    /// Backward's dweight and dbias have a row for each group.
    Tensors tensors;
};

/// Null where there is no kernel for so many elements per thread.
const void* forward_kernel(DType dtype, int elements, Form form);
const void* backward_kernel(DType dtype, int elements, Form form);

/// Turns `parts` Moments for each row into one, whose pivot is the mean if it `centres` and otherwise 0.
void merge_moments(const Context& context, const Problem& problem, bool centres, const void* from,
                   int64_t parts, void* to);

/// Adds up the groups' rows of dweight and of dbias, in a fixed order.
struct ColumnSums {
    View partial[2], total[2];
    int groups;
    int64_t width;
};
void sum_columns(const Context& context, const ColumnSums& sums);

}  // namespace rondo::cuda::row_norm
