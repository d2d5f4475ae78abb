// The small kernels that join what the blocks of a LayerNorm kernel left in the workspace.
#include <bit>

#include "cuda/layer_norm/moments.cuh"

namespace rondo::cuda::row_norm {
namespace {

template <class Real>
struct MergeRow {
    const Moments<Real>* from;
    int64_t parts, width;
    bool centres;
    Moments<Real>* to;

    __device__ void operator()(int64_t row, BlockTeam team) const {
        const Moments<Real>* const own = from + row * parts;
        Real total[1] = {};
        team.for_each(parts,
                      [&](int64_t part) { total[0] += own[part].count * own[part].pivot + own[part].first; });
        team.sum(total);
        Moments<Real> all{.pivot = centres ? total[0] / static_cast<Real>(width) : 0};
        team.for_each(parts, [&](int64_t part) { all.absorb(own[part]); });
        Real sums[] = {all.first, all.second};
        team.sum(sums);
        if (threadIdx.x == 0) to[row] = {0, all.pivot, sums[0], sums[1]};
    }
};

constexpr int kSumThreads = 512;
constexpr unsigned kMostSharers = 16;
/// Reads that a thread has under way.
constexpr int kInFlight = 10;

/// The threads along y share a column.
template <class Real>
__global__ void __launch_bounds__(kSumThreads) sum_columns_kernel(const __grid_constant__ ColumnSums job) {
    __shared__ Real shares[kSumThreads];
    let_next_kernel_start();
    const View& total = job.total[blockIdx.y];
    const int64_t column = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    const Real* from = &job.partial[blockIdx.y].at<Real>(0, threadIdx.y, column);
    const int64_t step = blockDim.y * job.partial[blockIdx.y].row_stride;
    wait_for_earlier_kernels();
    if (!total) return;
    Real sum = 0;
#pragma unroll 1
    for (int left = column < job.width ? job.groups - static_cast<int>(threadIdx.y) : 0; left > 0;) {
        Real terms[kInFlight];
#pragma unroll
        for (Real& term : terms) {
            term = left > 0 ? *from : 0;
            left -= blockDim.y;
            from += step;
        }
        sum += sum_of<kInFlight>([&](int i) { return terms[i]; });
    }
    shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0 || column >= job.width) return;
    store<Platform>(total, 0, column, sum_of<kMostSharers>([&](unsigned i) {
                        return i < blockDim.y ? shares[i * blockDim.x + threadIdx.x] : 0;
                    }));
}

}  // namespace

void merge_moments(const Context& context, const Problem& problem, bool centres, const void* from,
                   int64_t parts, void* to) {
    const auto merge = [&]<class Real>(Real) {
        const MergeRow<Real> kernel{static_cast<const Moments<Real>*>(from), parts, problem.width, centres,
                                    static_cast<Moments<Real>*>(to)};
        Platform{&context}.for_each_row(problem.rows, parts, kernel);
    };
    problem.dtype == dtype::Float64() ? merge(0.0) : merge(0.0F);
}

void sum_columns(const Context& context, const ColumnSums& sums) {
    const unsigned sharers =
        std::min(std::bit_ceil<unsigned>(ceil_div(sums.groups, kInFlight)), kMostSharers);
    const dim3 block(kSumThreads / sharers, sharers);
    const bool wide = sums.partial[0].dtype == DTypeEnum::Float64;
    Launch(context, dim3(ceil_div(sums.width, block.x), 2), block)
        .overlapped()
        .run(reinterpret_cast<const void*>(wide ? sum_columns_kernel<double> : sum_columns_kernel<float>),
             &sums);
}

}  // namespace rondo::cuda::row_norm
