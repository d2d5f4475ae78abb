// What the pointwise kernels of common/stepwise need from the cell warps.
#pragma once

#include "common/stepwise/units.h"
#include "cuda/phased/block.cuh"

namespace rondo::cuda::phased {

/// The cell warps, sharing one row.
class CellTeam {
public:
    __device__ __forceinline__ static void for_each(int count, const auto& action) {
#pragma unroll 1
        for (int index = role_thread(); index < count; index += kRoleThreads) action(index);
    }

    /// Every thread gets the sums, added in a fixed order. Two copies in turn make one barrier enough.
    __device__ __forceinline__ void sum(float (&values)[2]) {
        static_assert(kRoleWarps == 8);
        const Seat seat;
        m_copy ^= 2 * kRoleWarps * sizeof(float);
        float* warp_sums = in_shared<float>(SharedLayout::kSums + m_copy);
#pragma unroll
        for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
            for (float& value : values) value += __shfl_xor_sync(kWholeWarp, value, distance);
        }
        for (int i = 0; i < 2 && seat.lane() == 0; ++i) warp_sums[i * kRoleWarps + seat.warp()] = values[i];
        sync_role<Role::CELL>();
        const auto total = [](float4 four) { return (four.x + four.y) + (four.z + four.w); };
        const auto* fours = reinterpret_cast<const float4*>(warp_sums);
        for (int i = 0; i < 2; ++i) values[i] = total(fours[2 * i]) + total(fours[2 * i + 1]);
    }

private:
    int m_copy = 0;
};

/// One row's scratch in shared memory. See common/stepwise/row.h.
template <class T, bool backward, int units>
struct CellScratch {
    static constexpr int kUnits = units;
    using Real = recurrent::stepwise::Several<float, units>;

    const SharedLayout& layout;
    /// A plane holds a span's units.
    int plane_stride;
    /// Where the row's unit 0 lies in the span and in the share. It may lie before either.
    int in_span, in_share;

    __device__ float& product(int plane, int unit) const {
        return in_shared<float>(layout.products)[plane * plane_stride + in_span + unit];
    }
    __device__ T& operand(int plane, int unit) const {
        return in_shared<T>(layout.operands)[plane * plane_stride + in_span + unit];
    }

    __device__ Real h(int unit, bool wanted) const { return wanted ? state(layout.h, unit) : Real{0}; }
    __device__ Real c(int unit, bool wanted) const { return wanted ? state(layout.c, unit) : Real{0}; }
    __device__ void set_h(int unit, Real value) const { state(layout.h, unit) = value; }
    __device__ void set_c(int unit, Real value) const { state(layout.c, unit) = value; }
    __device__ void add_to_h(int unit, Real value) const { state(layout.h, unit) += value; }

    __device__ __forceinline__ void prepare(int unit, auto compute) const {
        prepared(unit, compute) = compute(unit);
    }
    __device__ auto& prepared(int unit, auto compute) const {
        constexpr int kUnitBytes = prepared_floats(backward) * sizeof(float);
        static_assert(sizeof(compute(unit)) <= units * kUnitBytes);
        return *in_shared<decltype(compute(unit))>(layout.prepared + unit * kUnitBytes);
    }

private:
    __device__ Real& state(int offset, int unit) const {
        return *in_shared<Real>(offset + (in_share + unit) * sizeof(float));
    }
};

}  // namespace rondo::cuda::phased
