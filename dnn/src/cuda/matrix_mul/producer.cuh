#pragma once

#include "cuda/matrix_mul/ring.cuh"

namespace rondo::cuda::fused {

/// One of a stage's boxes: where it lies in its operand's map.
struct Box {
    const Operand& operand;
    int32_t column, row;

    template <TileShape shape>
    __device__ Box(const Job& job, Tile<shape> tile, int depth, int index)
        : operand(index < shape.rows ? job.a : job.b) {
        const int outer =
            index < shape.rows ? tile.row + index * kBox : tile.column + (index - shape.rows) * kBox;
        column = operand.along_k ? depth : outer;
        row = operand.along_k ? outer : depth;
    }
};

/// Copies a box an element at a time, with the whole warpgroup, for an operand that the copy engine cannot
/// address.
__device__ inline void gather_box(const Box& source, int k, std::byte* box) {
    const Operand& operand = source.operand;
    const int rows = (operand.along_k ? operand.extent : k) - source.row;
    const int column = threadIdx.x % kBox;
    const bool inside = source.column + column < (operand.along_k ? k : operand.extent);
    const uint16_t* const from = operand.data + source.row * operand.pitch + source.column + column;
#pragma unroll 2
    for (int row = threadIdx.x / kBox; row < kBox; row += kWarpgroup / kBox) {
        const int swizzled = column ^ row % 8 * 8;
        reinterpret_cast<uint16_t*>(box)[row * kBox + swizzled] =
            inside && row < rows ? from[row * operand.pitch] : 0;
    }
}

/// What lies outside an operand arrives as zeros.
template <TileShape shape>
__device__ void fetch_stage(const Job& job, Tile<shape> tile, int depth, int stage) {
    auto& boxes = Shared<shape>::get().boxes[stage];
    uint64_t* const full = &Shared<shape>::get().full[stage];
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, sizeof(boxes));
#pragma unroll
    for (int index = 0; index < shape.boxes(); ++index) {
        const Box box(job, tile, depth, index);
        const int32_t place[] = {box.column, box.row};
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, boxes[index], &box.operand.map,
                                  place, full);
    }
}

/// As prefetch() does, for the stages of the first lap.
template <TileShape shape>
__device__ void warm_cache(const Job& job) {
    const Tile<shape> tile(job, 0);
#pragma unroll 1
    for (int depth = 0; depth < min(job.k, Shared<shape>::kStages * kBox); depth += kBox) {
#pragma unroll
        for (int index = 0; index < shape.boxes(); ++index) {
            const Box box(job, tile, depth, index);
            asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&box.operand.map),
                         "r"(box.column), "r"(box.row));
        }
    }
}

template <TileShape shape>
__device__ void gather_stage(const Job& job, Tile<shape> tile, int depth, int stage) {
    auto& shared = Shared<shape>::get();
#pragma unroll 1
    for (int index = 0; index < shape.boxes(); ++index)
        gather_box({job, tile, depth, index}, job.k, shared.boxes[stage][index]);
    ptx::fence_proxy_async(ptx::space_shared);
    __barrier_sync_count(kProducerBarrier, kWarpgroup);
    if (threadIdx.x == 0) ptx::mbarrier_arrive(&shared.full[stage]);
}

/// Calls `fill` for each stage in turn, once it is free.
template <TileShape shape, void (*fill)(const Job&, Tile<shape>, int, int)>
__device__ void keep_ring_full(const Job& job) {
    wait_for_earlier_kernels();
    Cursor<Shared<shape>::kStages> cursor;
    for (int index = 0, tiles = Tile<shape>::count(job); index < tiles; ++index) {
        const Tile<shape> tile(job, index);
        fill_stages(cursor, Shared<shape>::get().empty, 0, ceil_div(job.k, kBox),
                    [&](int box, int stage) { fill(job, tile, box * kBox, stage); });
    }
}

template <TileShape shape>
__device__ void produce(const Job& job) {
    if (!job.mapped) return keep_ring_full<shape, gather_stage<shape>>(job);
    if (__shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0) != 0 || !is_elected()) return;
    warm_cache<shape>(job);
    keep_ring_full<shape, fetch_stage<shape>>(job);
}

}  // namespace rondo::cuda::fused
