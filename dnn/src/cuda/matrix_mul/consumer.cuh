#pragma once

#include "cuda/matrix_mul/boxes.cuh"
#include "cuda/matrix_mul/tile_epilogue.cuh"

namespace rondo::cuda::fused {

/// Sums the products of one box of a tile's rows. `hand_over` is called once the last has been started.
template <class T, TileShape shape, bool a_along_k, bool b_along_k>
__device__ void multiply(const Job& job, int row_box, Cursor<Shared<shape>::kStages>& cursor,
                         Sums<shape>& sums, auto hand_over) {
    auto& shared = Shared<shape>::get();
#pragma unroll
    for (float& sum : sums) sum = 0;
    pin(sums);
    int previous = 0;
#pragma unroll 1
    for (int depth = 0; depth < job.k; depth += kBox, cursor.advance()) {
        wait_for_lap(shared.full[cursor.stage], cursor.lap);
        const auto a = static_cast<uint32_t>(__cvta_generic_to_shared(shared.boxes[cursor.stage]));
        open_products();
#pragma unroll
        for (int slice = 0; slice < kBox / kDepthPerProduct; ++slice) {
            start_product<T, a_along_k, b_along_k>(
                sums, describe_boxes<a_along_k>(a + row_box * kBoxBytes, slice),
                describe_boxes<b_along_k>(a + shape.rows * kBoxBytes, slice));
        }
        close_products();
        wait_for_products<1>();
        if (depth != 0) release(shared.empty[previous]);
        previous = cursor.stage;
    }
    hand_over();
    wait_for_products<0>();
    pin(sums);
    release(shared.empty[previous]);
}

/// Takes every other tile of the block. The two crews multiply strictly in turn, in the order of the ring.
template <class T, TileShape shape, bool whole_packs>
__device__ void consume(const Job& job, int crew, int row_box) {
    constexpr int kBoth = kCrews * shape.crew_threads();
    const int tiles = Tile<shape>::count(job);
    using Finish = TileEpilogue<T, shape, whole_packs>;
    if (crew < tiles) Finish::warm_cache(job, {job, crew});
    wait_for_earlier_kernels();
    const typename Finish::Steps steps(job.formula, job.tensors, job.b.extent);
    Cursor<Shared<shape>::kStages> cursor;
    for (int index = crew; index < tiles; index += kCrews) {
        Finish finish(job, steps, crew, {job, index});
        if (index != 0) {
            cursor.skip(ceil_div(job.k, kBox));
            asm volatile("bar.sync %0, %1;" ::"r"(kTurnBarrier + crew), "n"(kBoth) : "memory");
        }
        const auto hand_over = [&] {
            if (index + 1 < tiles)
                asm volatile("bar.arrive %0, %1;" ::"r"(kTurnBarrier + 1 - crew), "n"(kBoth) : "memory");
        };
        Sums<shape> sums;
        if (job.a.along_k) {
            job.b.along_k ? multiply<T, shape, true, true>(job, row_box, cursor, sums, hand_over)
                          : multiply<T, shape, true, false>(job, row_box, cursor, sums, hand_over);
        } else {
            job.b.along_k ? multiply<T, shape, false, true>(job, row_box, cursor, sums, hand_over)
                          : multiply<T, shape, false, false>(job, row_box, cursor, sums, hand_over);
        }
        finish.run(sums);
    }
}

}  // namespace rondo::cuda::fused
