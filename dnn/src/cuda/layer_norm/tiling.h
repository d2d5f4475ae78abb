// How the threads of a LayerNorm kernel share out the rows, and what the host hands to the kernels.
//
// A team of threads takes every `teams`-th row. It sees a row through a window of aligned 16-byte vectors,
// which starts up to a vector early if the width is ragged. The step between a team's rows is a whole number
// of vectors, so each thread meets the same columns in every row: their weights and gradients stay in its
// registers.
#pragma once

#include "common/layer_norm/problem.h"
#include "cuda/context.h"

namespace rondo::cuda::row_norm {

using layer_norm::BackwardTensors;
using layer_norm::ForwardTensors;
using layer_norm::Problem;

constexpr int kVectorBytes = 16;
constexpr int kMostThreads = 512;
constexpr int kMostStages = 4;
constexpr int kElementCounts[] = {8, 16, 24, 32};
/// A Moments holds this many numbers.
constexpr int kMomentsSize = 4;

struct Tiling {
    /// Of each row, per thread.
    int elements = 0;
    /// A team's threads in one block: a power of two up to a warp, or whole warps.
    int team_threads = 0;
    int teams_per_block = 1;
    /// The blocks that share a row. They are a cluster, unless the algorithm is split.
    int pieces = 1;
    /// Such sets of blocks in the grid.
    int groups = 1;
    /// The teams that work.
    int teams = 1;
    /// The matrices that the kernel reads, and how many rows of them a thread has under way.
    int inputs = 1;
    int stages = 1;
    /// Shared memory holds the row queue, and from here on the teams' messages.
    int queue_bytes = 0;
    int shared_bytes = 0;

    RONDO_INLINE int threads() const { return team_threads * teams_per_block; }
    RONDO_INLINE int team_warps() const { return (team_threads + 31) >> 5; }
};

enum class Pass : uint8_t {
    WHOLE,
    /// Writes each warp's Moments, and nothing else.
    MEASURE,
    /// Reads each row's Moments.
    FINISH,
};

/// How much a kernel leaves to run time. A row is so little work that each branch shows.
enum class Form : uint8_t {
    /// Pass::WHOLE with no residual or dsum, on rows of whole, aligned vectors.
    ALIGNED,
    /// The same on any rows.
    RAGGED,
    GENERAL,
};

struct Rows {
    Tiling tiling;
    int64_t count, width;
    /// The quotient and the remainder of count over teams.
    int full_turns, spare_rows;
    /// The elements from one row of a team to its next.
    int64_t turn_stride;
    float eps;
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

/// Turns `parts` Moments for each row into one.
void merge_moments(const Context& context, const Problem& problem, const void* from, int64_t parts, void* to);

/// Adds up the groups' rows of dweight and of dbias, in a fixed order.
struct ColumnSums {
    View partial[2], total[2];
    int groups;
    int64_t width;
};
void sum_columns(const Context& context, const ColumnSums& sums);

}  // namespace rondo::cuda::row_norm
