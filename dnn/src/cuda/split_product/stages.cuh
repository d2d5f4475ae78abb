// A block's items, and the ring of slabs that its producer fetches for them.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/ring.cuh"
#include "cuda/split_product/job.h"

namespace rondo::cuda::split {

constexpr int kWarpgroup = 128;
constexpr int kConsumerThreads = kMultiplyThreads - kWarpgroup;

/// Neighbouring items share their streamed lines, so that those come from memory once.
template <int width>
struct Item {
    int packed_line, streamed_line, share, first_slab, end_slab;

    __device__ Item(const MultiplyJob& job, unsigned index)
        : packed_line(index % job.packed_tiles * width),
          streamed_line(index / job.packed_tiles % job.streamed_tiles * kTileLines),
          share(index / job.packed_tiles / job.streamed_tiles),
          first_slab(share * job.share_slabs),
          end_slab(min(first_slab + job.share_slabs, job.slabs)) {}

    __device__ __forceinline__ static void for_each(const MultiplyJob& job, auto action) {
#pragma unroll 1
        for (int index = blockIdx.x; index < job.items; index += gridDim.x) action(Item(job, index));
    }
};

template <Variant variant>
struct Shared {
    static constexpr int kBoxRows = variant.along_depth ? kTileLines : kSlabDepth;
    static constexpr int kBoxes = kTileLines * kSlabDepth / (kBoxRows * kBoxFloats);

    struct Stage {
        std::byte streamed[kBoxes][kBoxRows * kBoxRowBytes];
        std::byte packed[variant.parts][variant.width * kBoxRowBytes];
    };
    using Unscales = float4[variant.width / 4];
    static constexpr int kStageBytes = sizeof(Stage) + sizeof(Unscales);
    static constexpr int kStages = kMultiplySharedBytes / (kStageBytes + 2 * sizeof(uint64_t));

    Stage stages[kStages];
    Unscales unscales[kStages];
    uint64_t full[kStages], empty[kStages];

    /// The swizzle counts from a multiple of 1024.
    __device__ static Shared& get() {
        extern __shared__ __align__(1024) std::byte split_memory[];
        return *reinterpret_cast<Shared*>(split_memory);
    }

    __device__ void initialize(const MultiplyJob& job) {
        if (threadIdx.x >= kStages) return;
        ptx::mbarrier_init(&full[threadIdx.x], job.ragged != nullptr ? 1 + kWarpgroup : 1);
        ptx::mbarrier_init(&empty[threadIdx.x], kConsumerThreads / kWarpSize);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }

    /// One thread's orders to the copy engine.
    template <bool with_streamed>
    __device__ void fetch(const MultiplyJob& job, const Item<variant.width>& item, int slab, int stage) {
        uint64_t* const arrived = &full[stage];
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, arrived,
                                       int{kStageBytes - (with_streamed ? 0 : sizeof(Stage::streamed))});
#pragma unroll
        for (int box = 0; with_streamed && box < kBoxes; ++box) {
            const int depth = slab * kSlabDepth, line = item.streamed_line;
            const int32_t place[] = {(variant.along_depth ? depth : line) + box * kBoxFloats,
                                     variant.along_depth ? line : depth};
            ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, stages[stage].streamed[box],
                                      &job.streamed, place, arrived);
        }
        const auto copy = [&](auto& destination, const void* source) {
            ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, destination, source,
                               sizeof(destination), arrived);
        };
#pragma unroll
        for (int part = 0; part < variant.parts; ++part)
            copy(stages[stage].packed[part], job.image.line(slab, part, item.packed_line));
        copy(unscales[stage], job.image.unscales(slab) + item.packed_line);
    }

    /// The warpgroup copies the streamed lines a float at a time, a row of a box with each instruction. A
    /// line past the matrix repeats the last.
    __device__ void gather(const MultiplyJob& job, const Item<variant.width>& item, int slab, int stage) {
        constexpr int kWarpLines = kTileLines * kWarpSize / kWarpgroup;
        const int first = threadIdx.x / kWarpSize * kWarpLines, depth = slab * kSlabDepth + lane_index();
        const auto boxes = static_cast<uint32_t>(__cvta_generic_to_shared(stages[stage].streamed));
#pragma unroll 8
        for (int line = first; line < first + kWarpLines; ++line) {
            const float* const from =
                job.ragged +
                int64_t{min(item.streamed_line + line, job.streamed_lines - 1)} * job.ragged_pitch + depth;
            const uint32_t to = boxes + line * kBoxRowBytes + (lane_index() * 4 ^ line % 8 * 16);
#pragma unroll
            for (int box = 0; box < kBoxes; ++box) {
                asm volatile(
                    "cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to + box * kBoxRows * kBoxRowBytes),
                    "l"(from + box * kBoxFloats), "r"(depth + box * kBoxFloats < job.depth ? 4 : 0)
                    : "memory");
            }
        }
        ptx::cp_async_mbarrier_arrive_noinc(&full[stage]);
    }
};

/// Calls fill(item, slab, stage) for each slab in turn, once its stage is free.
template <Variant variant>
__device__ __forceinline__ void keep_ring_full(const MultiplyJob& job, auto fill) {
    Cursor<Shared<variant>::kStages> cursor;
    Item<variant.width>::for_each(job, [&](const Item<variant.width>& item) {
        fill_stages(cursor, Shared<variant>::get().empty, item.first_slab, item.end_slab,
                    [&](int slab, int stage) { fill(item, slab, stage); });
    });
}

template <Variant variant>
__device__ void produce(const MultiplyJob& job) {
    auto& shared = Shared<variant>::get();
    if (variant.along_depth && job.ragged != nullptr) {
        keep_ring_full<variant>(job, [&](const auto& item, int slab, int stage) {
            if (threadIdx.x == 0) shared.template fetch<false>(job, item, slab, stage);
            shared.gather(job, item, slab, stage);
        });
        __pipeline_commit();
        __pipeline_wait_prior(0);
    } else if (threadIdx.x == 0) {
        keep_ring_full<variant>(job, [&](const auto& item, int slab, int stage) {
            shared.template fetch<true>(job, item, slab, stage);
        });
    }
}

}  // namespace rondo::cuda::split
