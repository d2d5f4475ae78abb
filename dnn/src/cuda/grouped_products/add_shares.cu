#include "cuda/grouped_products/target.cuh"

namespace rondo::cuda::grouped {
namespace {

/// Each thread has `elements` results, and `at_once` shares of each in flight.
template <int elements, int at_once>
__device__ __forceinline__ void add_block(const PartialSums& shares, int block) {
    const int first = block * elements * kAddThreads + threadIdx.x;
    TargetRow rows[elements];
    int columns[elements];
#pragma unroll
    for (int own = 0; own < elements; ++own) {
        const int index = first + own * kAddThreads, row = shares.columns.quotient(index);
        columns[own] = index - row * shares.columns.value();
        rows[own] = TargetRow::of(shares.target, row,
                                  index < shares.elements && columns[own] < shares.target.columns);
    }
    wait_for_earlier_kernels();
    float totals[elements];
#pragma unroll
    for (int own = 0; own < elements; ++own) totals[own] = rows[own].addend_at(shares.target, columns[own]);
#pragma unroll 1
    for (int start = 0; start < shares.count; start += at_once) {
        float loaded[at_once * elements];
#pragma unroll
        for (int index = 0; index < at_once * elements; ++index) {
            const int share = start + index / elements, own = index % elements;
            const bool exists = share < shares.count && rows[own].destination != nullptr;
            loaded[index] = exists ? shares.partials[share * shares.elements + first + own * kAddThreads] : 0;
        }
#pragma unroll
        for (int index = 0; index < at_once * elements; ++index) totals[index % elements] += loaded[index];
    }
#pragma unroll
    for (int own = 0; own < elements; ++own) rows[own].write(shares.target, columns[own], totals[own]);
}

__global__ void __launch_bounds__(kAddThreads) add_shares(const __grid_constant__ AddJob job) {
    let_next_kernel_start();
    job.with_part(blockIdx.x, [](const PartialSums& shares, int block) {
        shares.are_few() ? add_block<PartialSums::kThreadElements, 4>(shares, block)
                         : add_block<1, 24>(shares, block);
    });
}

}  // namespace

const void* add_kernel() { return reinterpret_cast<const void*>(add_shares); }

}  // namespace rondo::cuda::grouped
