#pragma once

#include "cuda/pair.cuh"
#include "cuda/thin_products/block.cuh"

namespace rondo::cuda::thin {

/// Each eight threads take a row at a time.
template <class Element>
class Fold {
    static constexpr int kColumns = kFoldBytes / sizeof(Element),
                         kOwnColumns = sizeof(uint4) / sizeof(Element);
    static constexpr int kRowThreads = kColumns / kOwnColumns, kRows = kThreads / kRowThreads,
                         kRowsInFlight = 8;

public:
    __device__ __forceinline__ Fold(const RowFold& fold, unsigned index)
        : m_fold(fold),
          m_step(index / ceil_div<unsigned>(fold.columns, kColumns)),
          m_first_column(index % ceil_div<unsigned>(fold.columns, kColumns) * kColumns) {}

    __device__ __forceinline__ void run() const {
        float sums[kOwnColumns] = {};
        add_rows(sums);
        float* const partials = shared_partials();
#pragma unroll
        for (int index = 0; index < kOwnColumns; ++index)
            partials[threadIdx.x * kOwnColumns + index] = sums[index];
        __syncthreads();
        const int column = m_first_column + threadIdx.x;
        if (threadIdx.x >= kColumns || column >= m_fold.columns) return;
        const int64_t place = m_step * m_fold.destination.step_stride + column;
        float total = m_fold.accumulate ? load<Platform, float>(m_fold.destination, 0, place) : 0;
#pragma unroll
        for (int row = 0; row < kRows; ++row) total += partials[row * kColumns + threadIdx.x];
        store<Platform>(m_fold.destination, 0, place, total);
    }

private:
    __device__ __forceinline__ void add_rows(float* sums) const {
        const int column = m_first_column + threadIdx.x % kRowThreads * kOwnColumns;
        const int rows = column < m_fold.columns ? m_fold.source_rows : 0;
        const Element* const first = &m_fold.source.template at<Element>(m_step, 0, column);
        wait_for_earlier_kernels();
#pragma unroll 1
        for (int start = threadIdx.x / kRowThreads; start < rows; start += kRows * kRowsInFlight) {
            uint4 loaded[kRowsInFlight];
#pragma unroll
            for (int index = 0; index < kRowsInFlight; ++index) {
                const int row = start + index * kRows;
                loaded[index] = load_if(row < rows, first + row * m_fold.source.row_stride);
            }
            const auto* const pairs = reinterpret_cast<const Pair<Element>*>(loaded);
#pragma unroll
            for (int index = 0; index < kRowsInFlight * kOwnColumns; ++index)
                sums[index % kOwnColumns] += pairs[index / 2][index % 2];
        }
    }

    const RowFold& m_fold;
    int m_step, m_first_column;
};

__device__ __forceinline__ void run_fold(const RowFold& fold, int block) {
    switch (fold.source.dtype) {
        case DTypeEnum::Float16: return Fold<__half>(fold, block).run();
        case DTypeEnum::BFloat16: return Fold<__nv_bfloat16>(fold, block).run();
        default: return Fold<float>(fold, block).run();
    }
}

}  // namespace rondo::cuda::thin
