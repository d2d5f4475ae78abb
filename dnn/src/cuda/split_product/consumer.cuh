// Two warpgroups have half of a tile's streamed lines each. They start their products in turn, so that one
// adds up its last slab and splits its next while the other's are running.
#pragma once

#include "cuda/matrix_mul/boxes.cuh"
#include "cuda/split_product/split_line.cuh"
#include "cuda/split_product/stages.cuh"
#include "cuda/turn.cuh"

namespace rondo::cuda::split {

/// The first of a thread's two neighbouring streamed lines in the tile.
__device__ inline int own_line() { return (threadIdx.x - kWarpgroup) / 4 * 2; }

/// A thread's fragments of one slab of its streamed lines.
template <Variant variant>
struct StreamedSlab {
    uint4 fragments[variant.parts][kQuadsPerThread];
    float unscales[2];

    __device__ __forceinline__ explicit StreamedSlab(const typename Shared<variant>::Stage& stage) {
        uint4 floats[2][kQuadsPerThread];
#pragma unroll
        for (int quad = 0; quad < kQuadsPerThread; ++quad)
            load(stage, quad, floats[0][quad], floats[1][quad]);
        const SplitLine first(floats[0], variant.parts), second(floats[1], variant.parts);
#pragma unroll
        for (int index = 0; index < variant.parts * kQuadsPerThread; ++index) {
            const int part = index / kQuadsPerThread, quad = index % kQuadsPerThread;
            uint4& fragment = fragments[part][quad];
            fragment = weight_fragment(first.quads[quad].part[part], second.quads[quad].part[part]);
            // Keeps the splitting out of the warpgroup's turn.
            asm volatile("" : "+r"(fragment.x), "+r"(fragment.y), "+r"(fragment.z), "+r"(fragment.w));
        }
        unscales[0] = first.unscale;
        unscales[1] = second.unscale;
    }

private:
    /// With a thread's lines as neighbours, neither layout has a bank conflict.
    __device__ __forceinline__ static void load(const typename Shared<variant>::Stage& stage, int quad,
                                                uint4& first, uint4& second) {
        const auto two_at = [&](int row, int column) {
            const int offset = row * kBoxRowBytes + (column % kBoxFloats * 4 ^ (row & 7) * 16);
            return *reinterpret_cast<const uint2*>(&stage.streamed[column / kBoxFloats][offset]);
        };
        const unsigned line = own_line(), near = 16 * quad + 2 * fragment_quarter(), far = near + 8;
        if constexpr (variant.along_depth) {
            const auto four = [](uint2 low, uint2 high) { return uint4{low.x, low.y, high.x, high.y}; };
            first = four(two_at(line, near), two_at(line, far));
            second = four(two_at(line + 1, near), two_at(line + 1, far));
        } else {
            const uint2 both[] = {two_at(near, line), two_at(near + 1, line), two_at(far, line),
                                  two_at(far + 1, line)};
            first = {both[0].x, both[1].x, both[2].x, both[3].x};
            second = {both[0].y, both[1].y, both[2].y, both[3].y};
        }
    }
};

/// A thread's sums of an item: its two streamed lines by four neighbours of every 16 packed lines.
template <Variant variant>
class ItemSums {
    static constexpr int kCount = variant.width / 2;
    static constexpr int kGroups = variant.width / 16;

public:
    /// The loads of what it adds to stay in flight during the first slab.
    __device__ __forceinline__ ItemSums(const MultiplyJob& job, const Item<variant.width>& item) {
        if (!job.accumulate) return;
        for_each_run(job, item, [](auto values, auto&... totals) {
            const float* next = &values.x;
            ((totals = *next++), ...);
        });
    }

    __device__ __forceinline__ void add_slab(int stage, const Turn& turn) {
        auto& shared = Shared<variant>::get();
        const StreamedSlab<variant> streamed(shared.stages[stage]);
        float sums[kCount];
        turn.take();
        start_products(sums, streamed, __cvta_generic_to_shared(shared.stages[stage].packed));
        turn.pass();
        float4 unscales[kGroups];
#pragma unroll
        for (int group = 0; group < kGroups; ++group)
            unscales[group] = shared.unscales[stage][4 * group + fragment_quarter()];
        wait_for_products<0>();
        pin(sums);
        release(shared.empty[stage]);
#pragma unroll
        for (int index = 0; index < kCount; ++index) {
            const int group = index / 8, line = index / 4 % 2, neighbour = index % 4;
            const int place = place_of(group, line, neighbour);
            const float unscale = (&unscales[group].x)[neighbour] * streamed.unscales[line];
            m_totals[place] = fmaf(sums[place], unscale, m_totals[place]);
        }
    }

    __device__ __forceinline__ void write(const MultiplyJob& job, const Item<variant.width>& item) {
        for_each_run(job, item, [](auto& memory, auto... totals) { memory = {totals...}; });
    }

private:
    __device__ static constexpr int place_of(int group, int line, int neighbour) {
        return 8 * group + 4 * (neighbour / 2) + 2 * line + neighbour % 2;
    }

    /// Tensor cores truncate as they add, so the small products go first, and each slab starts afresh.
    __device__ __forceinline__ static void start_products(float (&sums)[kCount],
                                                          const StreamedSlab<variant>& streamed,
                                                          uint32_t packed) {
        constexpr int kTerms = 2 * variant.parts - 1;
        open_products();
#pragma unroll
        for (int index = 0; index < kTerms * kQuadsPerThread; ++index) {
            const int term = kTerms - 1 - index / kQuadsPerThread, quad = index % kQuadsPerThread;
            const uint4 a = streamed.fragments[term % 2][quad];
            const uint64_t b =
                fused::describe_boxes<true>(packed + term / 2 * variant.width * kBoxRowBytes, quad);
            index == 0 ? start_product<__half, false>(sums, a, b) : start_product<__half>(sums, a, b);
        }
        close_products();
    }

    /// Calls visit(a vector in the result, its totals...) for those inside the matrix.
    __device__ __forceinline__ void for_each_run(const MultiplyJob& job, const Item<variant.width>& item,
                                                 auto visit) {
        const int streamed = item.streamed_line + own_line(),
                  packed = item.packed_line + 4 * fragment_quarter();
        const int packed_left = job.packed_lines - packed;
        const auto total = [&](int group, int line, int neighbour) -> float& {
            return m_totals[place_of(group, line, neighbour)];
        };
        const unsigned pitch = job.result.row_stride * sizeof(float);
        const auto corner = [&](int row, int column) {
            return job.result.data + item.share * job.result.step_stride * sizeof(float) +
                   uint64_t{pitch} * row + column * sizeof(float);
        };
        if (job.streams_b) {
            std::byte* const first = corner(packed, streamed);
            const int rows = streamed < job.streamed_lines ? packed_left : 0;
#pragma unroll
            for (int index = 0; index < 4 * kGroups; ++index) {
                const int group = index / 4, neighbour = index % 4, row = 16 * group + neighbour;
                if (row < rows)
                    visit(*reinterpret_cast<float2*>(first + uint64_t{pitch} * row),
                          total(group, 0, neighbour), total(group, 1, neighbour));
            }
            return;
        }
#pragma unroll
        for (int line = 0; line < 2; ++line) {
            auto* const first = reinterpret_cast<float4*>(corner(streamed + line, packed));
            const int columns = streamed + line < job.streamed_lines ? packed_left : 0;
#pragma unroll
            for (int group = 0; group < kGroups; ++group) {
                if (16 * group < columns)
                    visit(first[4 * group], total(group, line, 0), total(group, line, 1),
                          total(group, line, 2), total(group, line, 3));
            }
        }
    }

    float m_totals[kCount] = {};
};

template <Variant variant>
__device__ void consume(const MultiplyJob& job, int group) {
    const Turn turn(group);
    Cursor<Shared<variant>::kStages> cursor;
    Item<variant.width>::for_each(job, [&](const Item<variant.width>& item) {
        ItemSums<variant> sums(job, item);
#pragma unroll 1
        for (int slab = item.first_slab; slab < item.end_slab; ++slab, cursor.advance()) {
            wait_for_lap(Shared<variant>::get().full[cursor.stage], cursor.lap);
            sums.add_slab(cursor.stage, turn);
        }
        sums.write(job, item);
    });
    turn.finish();
}

}  // namespace rondo::cuda::split
