// A block's items, and the ring of slabs that its producer fetches for them.
#pragma once

#include "cuda/grouped_products/target.cuh"
#include "cuda/mma.cuh"
#include "cuda/pair.cuh"
#include "cuda/ring.cuh"

namespace rondo::cuda::grouped {

constexpr int kWarpgroup = 128;
constexpr int kGroupWarps = kWarpgroup / kWarpSize;
/// They share a warpgroup with the producer.
constexpr int kHelperWarps = kGroupWarps - 1;
constexpr int kConsumerWarps = 2 * kGroupWarps;
constexpr int kWarpRows = kTileRows / kConsumerWarps;
constexpr int kMostStages = 8;
/// The products that take one slab.
constexpr int kSlices = 4;

__device__ inline int consumer_warp() { return threadIdx.x / kWarpSize - kGroupWarps; }
__device__ inline uint32_t address_of(const void* shared) { return __cvta_generic_to_shared(shared); }

/// The 16 bytes that are the `chunk`-th of a swizzled row.
__device__ inline unsigned swizzled(unsigned row, unsigned chunk) {
    return row * kBoxRowBytes + (chunk ^ row % 8) * 16;
}

/// Items that are in work together have the same depths, so that those come from memory once.
struct Item {
    int row, column, share, first_slab, end_slab;

    __device__ Item(const Product& product, unsigned index)
        : row(index % product.tiles / product.column_tiles * kTileRows),
          column(index % product.column_tiles * product.width),
          share(index / product.tiles),
          first_slab(share * product.share_slabs),
          end_slab(min(first_slab + product.share_slabs, product.slabs)) {}

    __device__ __forceinline__ static void for_each(const Product& product, int block, auto action) {
#pragma unroll 1
        for (int index = block; index < product.items; index += product.blocks) action(Item(product, index));
    }
};

/// A warp's sums pass through here, a strip at a time, to leave in whole rows.
struct Strip {
    static constexpr int kColumns = 32;
    /// Keeps the writes of neighbouring rows in different banks.
    static constexpr int kPitch = kColumns + 8;

    alignas(16) float sums[kWarpRows][kPitch];
    TargetRow rows[kWarpRows];
};

/// What has one place whatever the width.
struct Fixed {
    /// Eight lines of a 16-bit b, which give the sums of a.
    unsigned ones[8 * kBoxRowBytes / sizeof(unsigned)];
    Strip strips[kConsumerWarps];
    uint64_t full[kMostStages], ready[kMostStages], empty[kMostStages];

    static constexpr int kOffset = 200 << 10;

    __device__ static std::byte* memory() {
        // The swizzle counts from a multiple of 1024.
        extern __shared__ __align__(1024) std::byte grouped_memory[];
        return grouped_memory;
    }
    __device__ static Fixed& get() { return *reinterpret_cast<Fixed*>(memory() + kOffset); }

    template <Format format>
    __device__ void initialize() {
        if (element_bytes(format) == 2 && threadIdx.x < std::size(ones)) {
            ones[threadIdx.x] = Pair<ElementOf<format>>::of(1, 1).word[0];
            ptx::fence_proxy_async(ptx::space_shared);
        }
        if (threadIdx.x >= kMostStages) return;
        ptx::mbarrier_init(&full[threadIdx.x], 1);
        ptx::mbarrier_init(&ready[threadIdx.x], kHelperWarps * kWarpSize);
        ptx::mbarrier_init(&empty[threadIdx.x], kConsumerWarps);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }
};
static_assert(Fixed::kOffset + sizeof(Fixed) <= kMultiplySharedBytes);

template <Format format, int width>
struct Stage {
    std::byte a[kTileRows * kBoxRowBytes];
    std::byte b[parts_of(format)][width * kBoxRowBytes];

    static constexpr int kCount = std::min<int>(Fixed::kOffset / (sizeof(a) + sizeof(b)), kMostStages);

    __device__ static Stage& at(int index) { return reinterpret_cast<Stage*>(Fixed::memory())[index]; }
};

/// One operand's part of a tile. Boxes that lie wholly outside the matrix are not fetched, since whatever is
/// left in their place reaches only results that are dropped.
template <Format format>
struct Fetch {
    static constexpr int kBox = box_size(format);

    int first_line, lines;
    bool along_depth;

    __device__ Fetch(int first, int count, int extent, bool along)
        : first_line(first),
          lines(along ? count : min(count, round_up(extent - first, kBox))),
          along_depth(along) {}

    __device__ void start(const CUtensorMap& map, int depth, std::byte* to, uint64_t& full) const {
#pragma unroll 1
        for (int line = 0; line < lines; line += along_depth ? lines : kBox) {
            const int32_t place[] = {along_depth ? depth : first_line + line,
                                     along_depth ? first_line : depth};
            ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, to + line * kBoxRowBytes, &map,
                                      place, &full);
        }
    }
};

/// For one thread.
template <Format format, int width>
__device__ __forceinline__ void produce(const Term* terms, const Product& product, int block) {
    using Slab = Stage<format, width>;
    Fixed& fixed = Fixed::get();
    Cursor<Slab::kCount> cursor;
    Item::for_each(product, block, [&](const Item& item) {
        const Fetch<format> a(item.row, kTileRows, product.m, product.a_along_depth),
            b(item.column, width, product.n, product.b_along_depth);
        fill_stages(cursor, reinterpret_cast<uint64_t (&)[Slab::kCount]>(fixed.empty), item.first_slab,
                    item.end_slab, [&](int slab, int stage) {
                        const int term = slab < product.term_slabs ? 0 : 1;
                        const int depth = (slab - term * product.term_slabs) * box_size(format);
                        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                                       &fixed.full[stage],
                                                       (a.lines + b.lines) * kBoxRowBytes);
                        a.start(terms[term].a, depth, Slab::at(stage).a, fixed.full[stage]);
                        b.start(terms[term].b, depth, Slab::at(stage).b[0], fixed.full[stage]);
                    });
    });
}

}  // namespace rondo::cuda::grouped
