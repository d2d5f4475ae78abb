#pragma once

#include "cuda/narrow/seat.cuh"

namespace rondo::cuda::narrow {

/// A thread's share of weight_hh where one block holds it all. The operand lies in shared memory: forward
/// h, and backward the gates' gradients, one after another. A unit's lanes take turns at its quads.
template <class Element, int gates, BlockShape shape, bool backward>
class BlockProduct {
    static constexpr int kPlanes = backward ? gates : 1;
    static constexpr int kQuads = kPlanes * shape.depth / 4 / shape.unit_lanes;
    static constexpr int kCopyBytes = kPlanes * shape.depth * sizeof(float);

public:
    using Place = Seat<Element, shape.warp_units(), 1>;
    static constexpr int kResults = backward ? 1 : gates;
    /// A step is shorter than a trip to L2.
    static constexpr int kStepsAtOnce = gates == 1 ? 4 : 2;
    /// No wait would hide their instructions.
    using Options = NoOptions;

    __device__ __forceinline__ explicit BlockProduct(const Place& seat)
        : m_sends(settled(seat.copy == 0 && seat.unit < seat.job.plane ? 1 : 0) != 0),
          m_read(settled(shared_address(Place::lane_in_unit() * sizeof(float4)))),
          m_write(settled(shared_address(seat.unit * sizeof(float)))) {
#pragma unroll
        for (int index = 0; index < kQuads * kResults; ++index)
            load_weights(seat, index / kResults, index % kResults);
    }

    __device__ __forceinline__ void send(int step, const float (&values)[kPlanes]) const {
#pragma unroll
        for (int plane = 0; plane < kPlanes; ++plane) {
            // As a branch, this sends nvcc 13.0 into an endless loop.
            asm volatile("{.reg .pred sends; setp.ne.s32 sends, %0, 0; @sends st.shared.f32 [%1], %2;}" ::"r"(
                             int{m_sends}),
                         "r"(m_write + copy_for(step) + plane * shape.depth * int{sizeof(float)}),
                         "f"(values[plane])
                         : "memory");
        }
    }

    __device__ void wait(int /*step*/) const { __syncthreads(); }

    __device__ __forceinline__ void multiply(int step, float (&results)[kResults]) const {
        // Independent sums cover the latency of a multiply-add.
        constexpr int kChains = ceil_div(4, kResults);
        float sums[kChains][kResults] = {};
        // Left alone, the assembler lets each load wait for the one before it.
        constexpr int kAhead = kResults == 1 ? 8 : 4, kGroup = kAhead / 2;
        Four<float> quads[kQuads];
        const auto load = [&](int first, int count) {
#pragma unroll
            for (int quad = first; quad < min(first + count, kQuads); ++quad)
                quads[quad] = shared_at<Four<float>>(m_read + copy_for(step) +
                                                     quad * shape.unit_lanes * sizeof(float4));
            keep_order();
        };
        wait(step);
        load(0, kAhead);
#pragma unroll
        for (int quad = 0; quad < kQuads; ++quad) {
            if (quad > 0 && quad % kGroup == 0 && quad + kGroup < kQuads) load(quad + kGroup, kGroup);
#pragma unroll
            for (int index = 0; index < 4 * kResults; ++index) {
                const int term = index / kResults, result = index % kResults;
                float& sum = sums[term % kChains][result];
                sum = fmaf(m_weights[quad][result][term], quads[quad].value[term], sum);
            }
        }
        add_up(sums, results);
    }

private:
    /// One barrier a step keeps every warp within a step of the others.
    __device__ static int copy_for(int step) { return (step & 1) * kCopyBytes; }

    template <int chains>
    __device__ __forceinline__ static void add_up(float (&sums)[chains][kResults],
                                                  float (&results)[kResults]) {
#pragma unroll
        for (int result = 0; result < kResults; ++result) {
#pragma unroll
            for (int count = chains / 2; count > 0; count /= 2) {
#pragma unroll
                for (int chain = 0; chain < count; ++chain)
                    sums[chain][result] += sums[chain + count][result];
            }
            results[result] = sums[0][result];
        }
        static_assert(shape.unit_lanes <= 2);
        if constexpr (shape.unit_lanes == 2) {
            float theirs[kResults];
#pragma unroll
            for (int result = 0; result < kResults; ++result)
                theirs[result] = __shfl_xor_sync(kWholeWarp, results[result], kWarpSize / 2);
            keep_order();
#pragma unroll
            for (int result = 0; result < kResults; ++result) results[result] += theirs[result];
        }
    }

    __device__ __forceinline__ void load_weights(const Place& seat, int quad, int result) {
        const int plane = seat.job.plane;
        constexpr int kPlaneQuads = shape.depth / 4 / shape.unit_lanes;
        const int gate = backward ? quad / kPlaneQuads : result;
        const int other = 4 * (quad % kPlaneQuads * shape.unit_lanes + Place::lane_in_unit());
        // Loads without a condition are all in flight together.
        const int unit = min(seat.unit, plane - 1), source = min(other, plane - 4);
        const auto* const weights =
            reinterpret_cast<const Element*>(sweep_of(seat.job).weights[recurrent::kRecurrentWeight].data) +
            gate * plane * plane;
        Four<Element> four;
        if constexpr (backward) {
#pragma unroll
            for (int i = 0; i < 4; ++i) four.value[i] = weights[(source + i) * plane + unit];
        } else {
            four = *reinterpret_cast<const Four<Element>*>(weights + unit * plane + source);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i)
            m_weights[quad][result][i] = settled(other < plane ? static_cast<float>(four.value[i]) : 0.0F);
    }

    bool m_sends;
    /// In the first copy of the operand.
    int m_read, m_write;
    float m_weights[kQuads][kResults][4];
};

}  // namespace rondo::cuda::narrow
