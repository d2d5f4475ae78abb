#pragma once

#include "common/cells/step_control.h"
#include "cuda/mma.cuh"
#include "cuda/pair.cuh"
#include "cuda/tiled/tiling.h"

namespace rondo::cuda::tiled {

/// Neighbouring units of one row, as they lie in a padded buffer.
template <class T, int length>
struct alignas(sizeof(T) * length < kRunBytes ? sizeof(uint2) : kRunBytes) Run {
    Pair<T> pairs[length / 2];

    /// Zeros unless `wanted`.
    __device__ __forceinline__ static Run load(bool wanted, const T* place) {
        Run run;
#pragma unroll
        for (unsigned i = 0; i < sizeof(Run) / kRunBytes; ++i)
            reinterpret_cast<uint4*>(&run)[i] = load_if(wanted, reinterpret_cast<const uint4*>(place) + i);
        return run;
    }

    __device__ __forceinline__ static Run of(auto value_at) {
        Run run;
#pragma unroll
        for (int i = 0; i < length / 2; ++i) run.pairs[i] = Pair<T>::of(value_at(2 * i), value_at(2 * i + 1));
        return run;
    }

    __device__ __forceinline__ float operator[](int index) const { return pairs[index / 2][index % 2]; }

    __device__ __forceinline__ void store(T* place) const {
        if constexpr (sizeof(Run) < kRunBytes)
            *reinterpret_cast<uint2*>(place) = *reinterpret_cast<const uint2*>(this);
#pragma unroll
        for (unsigned i = 0; (i + 1) * kRunBytes <= sizeof(Run); ++i)
            reinterpret_cast<uint4*>(place)[i] = reinterpret_cast<const uint4*>(this)[i];
    }

    /// Into a caller's tensor, which may have any alignment and room for only `count` units.
    __device__ __forceinline__ void store_unpadded(T* place, int count, int64_t stride) const {
        const auto address = static_cast<unsigned>(reinterpret_cast<uintptr_t>(place));
        const bool whole = count >= length && stride == 1;
        if (whole && address % kRunBytes == 0) return store(place);
        if (whole && address % sizeof(Pair<T>) == 0) {
#pragma unroll
            for (int i = 0; i < length / 2; ++i) reinterpret_cast<Pair<T>*>(place)[i] = pairs[i];
            return;
        }
#pragma unroll
        for (int i = 0; i < length; ++i, place += stride) {
            if (i < count) *place = static_cast<T>((*this)[i]);
        }
    }
};

/// What both passes carry for one run from round to round, and its share of the zoneout mask.
template <class Seat, bool has_cell_state>
struct CarriedRun {
    using Element = typename Seat::Element;
    static constexpr int kLength = Seat::kRunLength;
    using Floats = Run<float, kLength>;
    using Values = Run<Element, kLength>;

    Floats h, c;
    Values mask;

    __device__ __forceinline__ static CarriedRun request(const Seat& seat, int stripe, int which,
                                                         bool wants_h) {
        const Lane& lane = seat.lane;
        const bool inside = seat.has_run(which, stripe);
        CarriedRun run{};
        run.h = Floats::load(inside && wants_h, seat.state(lane.h, which, stripe));
        if (has_cell_state) run.c = Floats::load(inside, seat.state(lane.c, which, stripe));
        if (!Seat::kPlain) {
            run.mask = Values::load(inside && lane.sweep.zoneout_mask && seat.round < lane.sweep.steps,
                                    seat.place(lane.sweep.zoneout_mask, which, stripe));
        }
        return run;
    }

    __device__ State<float> operator[](int index) const { return {h[index], c[index]}; }

    __device__ Zoneout<float> zoneout(const Seat& seat, int index) const {
        const recurrent::Sweep& sweep = seat.lane.sweep;
        return {!Seat::kPlain && sweep.has_zoneout(),
                sweep.zoneout_mask ? mask[index] : static_cast<float>(sweep.zoneout_update)};
    }

    /// Leaves `state_at(index)` for the next round or, after the last, for the caller.
    __device__ __forceinline__ static void pass_on(const Seat& seat, int stripe, int which, auto state_at) {
        const Lane& lane = seat.lane;
        const int unit = seat.unit(stripe);
        const Floats next_h = Floats::of([&](int index) { return state_at(index).h; });
        const Floats next_c = Floats::of([&](int index) { return state_at(index).c; });
        if (seat.is_last()) {
            hand_back(seat, lane.sweep.h_out, which, unit, next_h);
            if (has_cell_state) hand_back(seat, lane.sweep.c_out, which, unit, next_c);
            return;
        }
        if (seat.job.carries_h) next_h.store(seat.state(lane.h, which, stripe));
        if (has_cell_state) next_c.store(seat.state(lane.c, which, stripe));
    }

private:
    __device__ __forceinline__ static void hand_back(const Seat& seat, const View& state, int which, int unit,
                                                     const Floats& values) {
        const auto store_as = [&]<class T>(std::type_identity<T>) {
            Run<T, kLength>::of([&](int index) { return values[index]; })
                .store_unpadded(&state.at<T>(0, seat.row(which), unit), seat.job.hidden_size - unit,
                                state.column_stride);
        };
        if (!state) return;
        sizeof(Element) == 4 || state.dtype == DTypeEnum::Float32 ? store_as(std::type_identity<float>{})
                                                                  : store_as(std::type_identity<Element>{});
    }
};

}  // namespace rondo::cuda::tiled
