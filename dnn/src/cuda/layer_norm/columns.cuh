#pragma once

#include "common/layer/typed_pack.h"
#include "cuda/layer_norm/tiling.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::row_norm {

__device__ inline std::byte* shared_memory() {
    extern __shared__ __align__(kVectorBytes) std::byte memory[];
    return memory;
}

template <Form form>
__device__ Pass pass_of(const Rows& rows) {
    return form == Form::GENERAL ? rows.pass : Pass::WHOLE;
}

/// Where a thread stands in the Tiling.
struct Seat {
    int piece, group, team_in_block, member;
    int team;
    /// How many rows the team takes, and how many the busiest team of this warp does.
    int turns, warp_turns;

    __device__ explicit Seat(const Rows& rows)
        : piece(blockIdx.x % rows.tiling.pieces),
          group(blockIdx.x / rows.tiling.pieces),
          team_in_block(threadIdx.x / rows.tiling.team_threads),
          member(threadIdx.x % rows.tiling.team_threads),
          team(group * rows.tiling.teams_per_block + team_in_block),
          turns(team < rows.tiling.teams ? rows.full_turns + (team < rows.spare_rows ? 1 : 0) : 0),
          warp_turns(__reduce_max_sync(kWholeWarp, turns)) {}

    __device__ int64_t row(const Rows& rows, int turn) const {
        return team + int64_t{turn} * rows.tiling.teams;
    }
};

/// The columns that one thread owns in each of its rows: a few vectors, a team's width apart.
template <class T, int kElements, Form form>
class Columns {
public:
    using Real = RealFor<T>;
    using Values = Real[kElements];
    static constexpr int kLanes = kVectorBytes / sizeof(T);
    static constexpr int kVectors = kElements / kLanes;
    static constexpr bool kRagged = form != Form::ALIGNED;

    /// By how many elements the window on a team's rows starts before them.
    __device__ static int lead(const Rows& rows, unsigned team) {
        return kRagged && rows.vectorized ? (rows.phase + team * static_cast<unsigned>(rows.width)) % kLanes
                                          : 0;
    }

    __device__ Columns(const Rows& rows, const Seat& seat)
        : first(int64_t{seat.piece} * rows.tiling.team_threads * kElements - lead(rows, seat.team) +
                seat.member * kLanes),
          step(rows.tiling.team_threads * kLanes) {
#pragma unroll
        for (int vector = 0; vector < kVectors; ++vector) {
            const int64_t column = first + vector * step;
            const int begin = column < 0 ? -column : 0;
            const int end = std::clamp<int64_t>(rows.width - column, 0, kLanes);
            const unsigned inside =
                kRagged ? (1U << end) - 1 >> begin << begin : (end == 0 ? 0 : (1U << kLanes) - 1);
            valid |= inside << vector * kLanes;
            touched |= unsigned{inside != 0} << vector;
            whole |= unsigned{inside == (1U << kLanes) - 1 && rows.vectorized} << vector;
        }
        if (!kRagged) whole = touched;
    }

    /// Zeroes the values that are outside the row, or all of them if the row does not exist.
    __device__ void mask(Values& values, bool exists = true) const {
        const unsigned kept = exists ? valid : 0;
        if (kept == ~0U >> (32 - kElements)) return;
#pragma unroll
        for (int i = 0; i < kElements; ++i)
            values[i] = (kept >> (kRagged ? i : i / kLanes * kLanes) & 1) != 0 ? values[i] : 0;
    }

    /// Reads a weight or a bias, whose dtype is T or Real.
    __device__ void read_parameter(const View& view, Real if_absent, Values& values) const {
        if (!view) {
#pragma unroll
            for (Real& value : values) value = if_absent;
        } else if (is_widened(view)) {
            read(reinterpret_cast<const Real*>(view.data), values);
        } else {
            read(reinterpret_cast<const T*>(view.data), values);
        }
    }

    /// `to` points at this thread's first column in some row.
    template <class Stored>
    __device__ void write(const Values& values, Stored* to, bool aligned = true) const {
        const unsigned at_once = aligned ? whole : 0;
#pragma unroll
        for (int vector = 0; vector < kVectors; ++vector) {
            if ((at_once >> vector & 1) != 0)
                Words<Stored, kLanes>::rounding(&values[vector * kLanes]).write(to + vector * step);
        }
        if (aligned && is_whole()) return;
#pragma unroll
        for (int vector = 0; vector < kVectors; ++vector) {
            if (((touched & ~at_once) >> vector & 1) == 0) continue;
            const auto rounded = Words<Stored, kLanes>::rounding(&values[vector * kLanes]);
#pragma unroll
            for (int i = 0; i < kLanes; ++i) {
                if (owns(vector, i)) to[vector * step + i] = rounded[i];
            }
        }
    }

    /// Writes a row of dweight or dbias, whose dtype is T or Real.
    __device__ void write_parameter(const Values& values, const View& view, int row) const {
        const auto write_as = [&](auto* to) {
            write(values, to, reinterpret_cast<uintptr_t>(to) % kVectorBytes == 0);
        };
        if (view)
            is_widened(view) ? write_as(&view.at<Real>(0, row, first)) : write_as(&view.at<T>(0, row, first));
    }

    __device__ static bool is_widened(const View& view) {
        return sizeof(T) == 2 && view.dtype == DTypeEnum::Float32;
    }

    __device__ bool owns(int vector, int lane) const {
        return (kRagged ? valid >> (vector * kLanes + lane) & 1 : whole >> vector & 1) != 0;
    }
    __device__ bool is_whole() const { return !kRagged || whole == touched; }

    int64_t first;
    int step;
    /// A bit for each element inside the row.
    unsigned valid = 0;
    /// A bit for each vector that has such an element, and for each that is all such and aligned.
    unsigned touched = 0, whole = 0;

private:
    /// Every read is issued before the first is used, since a short call waits for little else.
    template <class Stored>
    __device__ void read(const Stored* row, Values& values) const {
        const Stored* const from = row + first;
        if (is_whole() && reinterpret_cast<uintptr_t>(from) % kVectorBytes == 0) {
            Words<Stored, kLanes> vectors[kVectors] = {};
#pragma unroll
            for (int vector = 0; vector < kVectors; ++vector) {
                if ((whole >> vector & 1) != 0)
                    vectors[vector] = Words<Stored, kLanes>::read(from + vector * step);
            }
#pragma unroll
            for (int i = 0; i < kElements; ++i)
                values[i] = vectors[i / kLanes].template widened<Real>(i % kLanes);
            return;
        }
        Stored elements[kElements] = {};
#pragma unroll
        for (int i = 0; i < kElements; ++i) {
            if (owns(i / kLanes, i % kLanes)) elements[i] = (from + i / kLanes * step)[i % kLanes];
        }
#pragma unroll
        for (int i = 0; i < kElements; ++i) values[i] = convert<Real>(elements[i]);
    }
};

}  // namespace rondo::cuda::row_norm
