// Two warpgroups multiply half of a tile's rows each.
#pragma once

#include "cuda/grouped_products/epilogue.cuh"
#include "cuda/grouped_products/narrow_loop.cuh"
#include "cuda/grouped_products/wide_loop.cuh"

namespace rondo::cuda::grouped {

template <Format format, int width>
__device__ __forceinline__ void consume(const Product& product, int block, int group) {
    std::conditional_t<element_bytes(format) == 2, NarrowLoop<format, width>, WideLoop<format, width>> loop(
        product, group);
    Item::for_each(product, block, [&](const Item& item) {
        const Epilogue<ElementOf<format>> epilogue(product, item, consumer_warp(),
                                                   loop.row_of(lane_index() % kWarpRows));
        const bool sums_a = product.sums_of_a.destination && item.column == 0;
        float sums[width / 2] = {};
        pin(sums);
        const float2 of_a = loop.add(sums, item.end_slab - item.first_slab, sums_a);
        epilogue.write(sums);
        if (!sums_a || fragment_quarter() >= 2) return;
        const int line = item.row + loop.row_of(fragment_line() + 8 * fragment_quarter());
        const TargetRow row = TargetRow::of(product.sums_of_a, line, line < product.m, item.share);
        row.write(product.sums_of_a, 0,
                  (fragment_quarter() == 0 ? of_a.x : of_a.y) + row.addend_at(product.sums_of_a, 0));
    });
    loop.finish();
}

}  // namespace rondo::cuda::grouped
