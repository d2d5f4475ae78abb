#pragma once

#include <array>

#include "cuda/layer_norm/access.cuh"
#include "cuda/layer_norm/seat.cuh"

namespace rondo::cuda::row_norm {

/// A team of only a vector's lanes needs two elements a thread to take both ends of a row.
constexpr int kEdges = 2;

/// The columns that one thread owns in each of its rows: a few vectors, a warp's width apart, and its edges.
template <class Element, int kElements, Form form>
class Columns {
public:
    using T = Element;
    using Real = RealFor<T>;
    static constexpr Form kForm = form;
    static constexpr int kLanes = kVectorBytes / sizeof(T);
    static constexpr int kVectors = kElements / kLanes;
    /// A number for each column.
    using Values = Real[kElements + kEdges];

    /// Columns that move together. `place` is that of the first among the Values.
    template <int count, int first_place>
    struct Run {
        static constexpr int kSize = count;
        using Numbers = std::array<Real, count>;
        int index;

        __device__ int place() const { return first_place + index * count; }
    };
    using Vector = Run<kLanes, 0>;
    using Edge = Run<1, kElements>;

    /// The column at which the vectors of a team's rows start.
    __device__ static int head(const Rows& rows, unsigned team) {
        return rows.vectorized ? -(rows.phase + team * static_cast<unsigned>(rows.width)) % kLanes : 0;
    }

    __device__ Columns(const Rows& rows, const Seat<form>& seat)
        : in_piece(seat.member / kWarpSize * kWarpSize * kElements + seat.member % kWarpSize * kLanes -
                   rotation(rows, seat) * kLanes),
          m_step(min(seat.lanes, kWarpSize) * kLanes),
          m_vectorized(seat.vectorized) {
        const int span = rows.tiling.team_threads * kElements;
        const int64_t begin = head(rows, seat.team) + int64_t{seat.piece} * span;
        first = begin + in_piece;
        m_wrap = in_piece < 0 ? span : 0;
        const int64_t left = rows.width - begin;
        const int in_vectors = static_cast<int>(std::clamp<int64_t>(left, 0, span)) / kLanes * kLanes;
#pragma unroll
        for (int index = 0; index < kVectors; ++index)
            m_owned |= unsigned{in_piece + offset(Vector{index}) < in_vectors} << index;

        // The team deals out the lanes of the vector before its own, then those of the vector after them.
        const bool has_tail = left >= 0 && (left < span || seat.piece == rows.tiling.pieces - 1);
#pragma unroll
        for (int index = 0; index < kEdges; ++index) {
            const int lane = seat.member + index * rows.tiling.team_threads;
            const int place = lane - kLanes + (lane < kLanes ? 0 : in_vectors);
            const bool exists =
                lane < kLanes ? seat.piece == 0 && begin + place >= 0 : lane < 2 * kLanes && has_tail;
            m_edge_offsets[index] = kept(place - in_piece);
            m_owned |= unsigned{exists && place < left} << (kVectors + index);
        }
        m_owned = kept(m_owned);
    }

    __device__ bool owns(Vector vector) const { return (m_owned >> vector.index & 1) != 0; }
    /// Only a thread's own edges are visited.
    __device__ static bool owns(Edge /*edge*/) { return true; }
    __device__ int count() const {
        return __popc(m_owned % (1U << kVectors)) * kLanes + __popc(m_owned >> kVectors);
    }

    /// From `first`.
    __device__ int offset(Vector vector) const { return vector.index == 0 ? m_wrap : vector.index * m_step; }
    __device__ int offset(Edge edge) const { return m_edge_offsets[edge.index]; }

    /// Visits vectors that the thread does not own as well: to drop a result costs less than to branch.
    __device__ static void for_each_vector(auto action) {
#pragma unroll
        for (int index = 0; index < kVectors; ++index) action(Vector{index});
    }
    __device__ void for_each_edge(auto action) const {
        if (m_owned >> kVectors == 0) return;
#pragma unroll
        for (int index = 0; index < kEdges; ++index) {
            if ((m_owned >> (kVectors + index) & 1) != 0) action(Edge{index});
        }
    }
    __device__ void for_each_run(auto action) const {
        for_each_vector(action);
        for_each_edge(action);
    }

    /// `to` points at column `first` of a matrix's row.
    __device__ void write(Vector vector, const typename Vector::Numbers& numbers, T* to) const {
        const auto rounded = Words<T, kLanes>::rounding(numbers.data());
        if (m_vectorized) {
            if (owns(vector)) rounded.write(to + offset(vector));
        } else if (owns(vector)) {
#pragma unroll
            for (int i = 0; i < kLanes; ++i) (to + offset(vector))[i] = rounded[i];
        }
    }
    __device__ void write(Edge edge, const typename Edge::Numbers& numbers, T* to) const {
        __builtin_assume(__isGlobal(to));
        to[offset(edge)] = convert<T>(numbers[0]);
    }

    /// The column that offset() counts from, and how far that is past the first vector of the piece.
    int64_t first;
    int in_piece;

private:
    /// Accesses that straddle cache lines are slow, so a team rotates its vectors until each eight lanes
    /// share a line. Only on ragged rows, whose order of summing depends on where they lie in any case.
    __device__ static int rotation(const Rows& rows, const Seat<form>& seat) {
        if (rows.tiling.edge_slots == 0) return 0;
        const unsigned start =
            rows.phase + seat.team * static_cast<unsigned>(rows.width) + head(rows, seat.team);
        return start / kLanes & (min(seat.lanes, kLineBytes / kVectorBytes) - 1);
    }

    /// The lanes that the rotation takes past the piece's start have their first vector at its end.
    int m_wrap;
    int m_step;
    bool m_vectorized;
    int m_edge_offsets[kEdges];
    /// A bit for each vector, then for each edge.
    unsigned m_owned = 0;
};

}  // namespace rondo::cuda::row_norm
