// A block's items, and the ring of slabs that its producer fetches for them.
#pragma once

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

    __device__ void initialize() {
        if (threadIdx.x >= kStages) return;
        ptx::mbarrier_init(&full[threadIdx.x], 1);
        ptx::mbarrier_init(&empty[threadIdx.x], kConsumerThreads / kWarpSize);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }

    __device__ void fetch(const MultiplyJob& job, const Item<variant.width>& item, int slab, int stage) {
        uint64_t* const arrived = &full[stage];
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, arrived,
                                       int{kStageBytes});
#pragma unroll
        for (int box = 0; box < kBoxes; ++box) {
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
};

/// One thread's work.
template <Variant variant>
__device__ void produce(const MultiplyJob& job) {
    auto& shared = Shared<variant>::get();
    Cursor<Shared<variant>::kStages> cursor;
    Item<variant.width>::for_each(job, [&](const Item<variant.width>& item) {
        for (int slab = item.first_slab; slab < item.end_slab; ++slab, cursor.advance()) {
            if (cursor.lap > 0) wait_for_lap(shared.empty[cursor.stage], cursor.lap - 1);
            shared.fetch(job, item, slab, cursor.stage);
        }
    });
}

}  // namespace rondo::cuda::split
