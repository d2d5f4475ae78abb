#include "cuda/divisor.h"
#include "cuda/parts.h"
#include "cuda/plain_copies.h"
#include "cuda/platform.cuh"

namespace rondo::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kVectorsPerThread = 2;
constexpr int kBlockVectors = kThreads * kVectorsPerThread;

/// It is cut into the aligned 16-byte vectors that the destination's rows touch.
struct Copy {
    View destination, source, addend;
    Divisor row_vectors, rows;
    int vectors, columns, valid_rows, valid_columns;
    const int32_t* lengths;
    int64_t first_step;
};

using Copies = Parts<Copy, 12>;

/// One vector, which the constructor reads.
template <class Element, bool adds>
class Vector {
    static constexpr int kLanes = sizeof(uint4) / sizeof(Element);

public:
    __device__ __forceinline__ Vector(const Copy& copy, unsigned index) {
        const int line = copy.row_vectors.quotient(index), step = copy.rows.quotient(line);
        const int row = line - step * copy.rows.value();
        Element* const start = &copy.destination.at<Element>(step, row, 0);
        m_column = (index - line * copy.row_vectors.value()) * kLanes -
                   reinterpret_cast<uintptr_t>(start) / sizeof(Element) % kLanes;
        m_place = start + m_column;
        m_columns = index < copy.vectors ? copy.columns : 0;
        const bool is_live = m_columns != 0 && row < copy.valid_rows &&
                             (copy.lengths == nullptr || copy.first_step + step < copy.lengths[row]);
        const auto read = [&](const View& view, Lanes& lanes) {
            const Element* const first = &view.at<Element>(step, row, 0) + m_column;
#pragma unroll
            for (int lane = 0; lane < kLanes; ++lane)
                lanes.value[lane] =
                    is_among(lane, is_live ? copy.valid_columns : 0) ? first[lane] : Element{};
        };
        read(copy.source, m_lanes);
        if constexpr (adds) {
            Lanes more;
            read(copy.addend, more);
#pragma unroll
            for (int lane = 0; lane < kLanes; ++lane)
                m_lanes.value[lane] =
                    convert<Element>(convert<float>(m_lanes.value[lane]) + convert<float>(more.value[lane]));
        }
    }

    __device__ __forceinline__ void write() const {
        if (m_column >= 0 && m_column + kLanes <= m_columns) {
            *reinterpret_cast<Lanes*>(m_place) = m_lanes;
            return;
        }
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
            if (is_among(lane, m_columns)) m_place[lane] = m_lanes.value[lane];
        }
    }

private:
    struct alignas(sizeof(uint4)) Lanes {
        Element value[kLanes];
    };

    __device__ bool is_among(int lane, unsigned columns) const { return m_column + lane < columns; }

    Lanes m_lanes;
    Element* m_place;
    /// Of the first lane, which may lie before the row.
    int m_column;
    int m_columns;
};

template <class Element, bool adds>
__device__ __forceinline__ void copy_block(const Copy& copy, unsigned block) {
    const unsigned first = block * kBlockVectors + threadIdx.x;
    const Vector<Element, adds> vectors[kVectorsPerThread] = {{copy, first}, {copy, first + kThreads}};
    for (const Vector<Element, adds>& vector : vectors) vector.write();
}

/// It takes `copy` by value so that its loads come before the wait.
__device__ __forceinline__ void run_block(const Copy copy, unsigned block) {
    wait_for_earlier_kernels();
    const DTypeEnum dtype = copy.destination.dtype;
    if (!copy.addend)
        return dtype == DTypeEnum::Float32 ? copy_block<uint32_t, false>(copy, block)
                                           : copy_block<uint16_t, false>(copy, block);
    if (dtype == DTypeEnum::Float32) return copy_block<float, true>(copy, block);
    dtype == DTypeEnum::Float16 ? copy_block<__half, true>(copy, block)
                                : copy_block<__nv_bfloat16, true>(copy, block);
}

__global__ void __launch_bounds__(kThreads) copy_kernel(const __grid_constant__ Copies job) {
    let_next_kernel_start();
    job.with_part(blockIdx.x, [](const Copy& copy, int block) { run_block(copy, block); });
}

int64_t vectors_in_row(const Transfer& transfer) {
    const auto lanes = static_cast<int>(sizeof(uint4) / DType(transfer.destination.dtype).size());
    return ceil_div(transfer.extent.columns + (transfer.destination.rows_aligned_to(lanes) ? 0 : lanes - 1),
                    lanes);
}

Copy copy_of(const Transfer& transfer) {
    const Extent& extent = transfer.extent;
    const int64_t row_vectors = vectors_in_row(transfer);
    return {transfer.destination,
            transfer.source,
            transfer.addend,
            Divisor(static_cast<int>(row_vectors)),
            Divisor(static_cast<int>(extent.rows)),
            static_cast<int>(extent.steps * extent.rows * row_vectors),
            static_cast<int>(extent.columns),
            static_cast<int>(transfer.source ? std::min(transfer.valid.rows, extent.rows) : 0),
            static_cast<int>(std::min(transfer.valid.columns, extent.columns)),
            transfer.lengths,
            transfer.first_step};
}

}  // namespace

bool is_plain_copy(const Transfer& transfer) {
    constexpr int64_t kMostElements = int64_t{1} << 30;
    const View& to = transfer.destination;
    const auto is_alike = [&](const View& view) {
        return view && view.dtype == to.dtype && view.column_stride == 1;
    };
    const bool has_plain_sources =
        transfer.source ? is_alike(transfer.source) && (!transfer.addend || is_alike(transfer.addend))
                        : transfer.fill == 0 && !transfer.addend;
    const int64_t elements = transfer.extent.elements();
    return is_alike(to) && to.dtype != DTypeEnum::Float64 && has_plain_sources &&
           transfer.mask.state == nullptr && elements > 0 && elements < kMostElements;
}

void run_plain_copies(const Context& context, std::span<const Transfer> transfers) {
    Copies job;
    const auto launch = [&] {
        Launch(context, dim3(job.blocks()), dim3(kThreads))
            .overlapped()
            .run(reinterpret_cast<const void*>(copy_kernel), &job);
        job.count = 0;
    };
    for (const Transfer& transfer : transfers) {
        if (!is_plain_copy(transfer)) continue;
        if (job.is_full()) launch();
        const Copy copy = copy_of(transfer);
        job.add(copy, ceil_div(copy.vectors, kBlockVectors));
    }
    if (job.count > 0) launch();
}

}  // namespace rondo::cuda
