#pragma once

#include "cuda/layer_norm/columns.cuh"

namespace rondo::cuda::row_norm {

/// A thread's columns of a weight or a bias. The constructor starts the reads and complete() first uses them,
/// so that a kernel waits once for all that it needs.
template <class Owned>
class Parameter {
    using T = typename Owned::T;
    using Real = typename Owned::Real;
    using Vector = typename Owned::Vector;
    static constexpr int kLanes = Owned::kLanes;
    using VectorWords = Words<T, kLanes>;

public:
    __device__ Parameter(const Rows& rows, const Owned& columns, const View& view, int if_absent)
        : m_columns(columns),
          m_view(view),
          m_if_absent(if_absent),
          m_room(std::min<int64_t>(rows.width - columns.first, 1 << 30)) {
        if constexpr (sizeof(T) > 2) {
            read_reals();
        } else if (view && is_narrow<T>(view)) {
            columns.for_each_vector([&](Vector vector) { m_words[vector.index] = aligned_near(vector, 0); });
        }
    }

    __device__ void complete() {
        if constexpr (sizeof(T) == 2) m_view&& is_narrow<T>(m_view) ? widen() : read_reals();
    }

    /// Arbitrary for a column that the thread does not own.
    __device__ Real operator[](int place) const { return m_values[place]; }

private:
    template <class Stored>
    __device__ const Stored* start() const {
        return first_of<Stored>(m_view) + m_columns.first;
    }

    /// By how many elements the thread's vectors lie past a boundary.
    template <class Stored>
    __device__ int skew() const {
        return reinterpret_cast<uintptr_t>(start<Stored>()) % kVectorBytes / sizeof(Stored);
    }

    template <class Stored>
    __device__ void read_singly(auto run) {
        const Stored* const from = start<Stored>() + m_columns.offset(run);
#pragma unroll
        for (int i = 0; i < run.kSize; ++i)
            m_values[run.place() + i] = m_columns.owns(run) ? convert<Real>(from[i]) : 0;
    }

    template <class Stored>
    __device__ void set(Vector vector, const Words<Stored, kLanes>& words) {
#pragma unroll
        for (int i = 0; i < kLanes; ++i) m_values[vector.place() + i] = words.template widened<Real>(i);
    }

    __device__ void read_reals() {
#pragma unroll
        for (Real& value : m_values) value = m_if_absent;
        if (!m_view) return;
        m_columns.for_each_edge([&](auto edge) { read_singly<Real>(edge); });
        if (skew<Real>() != 0)
            return m_columns.for_each_vector([&](Vector vector) { read_singly<Real>(vector); });
        m_columns.for_each_vector([&](Vector vector) {
            if (m_columns.owns(vector))
                set(vector, Words<Real, kLanes>::read(start<Real>() + m_columns.offset(vector)));
        });
    }

    /// Whether the tensor holds the aligned vector that a thread's own starts in (0) or runs on into (1).
    __device__ bool holds(Vector vector, int which) const {
        return (vector.index + which > 0 || m_columns.first + m_columns.offset(vector) >= skew<T>()) &&
               m_columns.offset(vector) + (which + 1) * kLanes <= m_room + skew<T>();
    }

    __device__ VectorWords aligned_near(Vector vector, int which) const {
        if (!holds(vector, which)) return {};
        return VectorWords::read(start<T>() - skew<T>() + m_columns.offset(vector) + which * kLanes);
    }

    /// The vector that starts skew() elements into `low`.
    __device__ VectorWords straddling(const VectorWords& low, const VectorWords& high) const {
        constexpr int kWords = VectorWords::kCount;
        uint32_t both[2 * kWords];
#pragma unroll
        for (int i = 0; i < kWords; ++i) both[i] = low.word[i], both[kWords + i] = high.word[i];
#pragma unroll
        for (int words = 2; words > 0; words /= 2) {
#pragma unroll
            for (int i = 0; i < kWords + words; ++i)
                both[i] = (skew<T>() & 2 * words) != 0 ? both[i + words] : both[i];
        }
        VectorWords shifted;
#pragma unroll
        for (int i = 0; i < kWords; ++i)
            shifted.word[i] = __funnelshift_r(both[i], both[i + 1], 16 * skew<T>());
        return shifted;
    }

    /// Skewed vectors are cut from aligned ones, since narrow reads would hold up the cache four times as
    /// long.
    __device__ void widen() {
        m_columns.for_each_edge([&](auto edge) { read_singly<T>(edge); });
        if (skew<T>() != 0) {
            m_columns.for_each_vector([&](Vector vector) {
                m_words[vector.index] = straddling(m_words[vector.index], aligned_near(vector, 1));
            });
            m_columns.for_each_vector([&](Vector vector) {
                if (m_columns.owns(vector) && !(holds(vector, 0) && holds(vector, 1)))
                    m_words[vector.index] = gathered(start<T>() + m_columns.offset(vector));
            });
        }
        m_columns.for_each_vector([&](Vector vector) { set(vector, m_words[vector.index]); });
    }

    const Owned& m_columns;
    const View& m_view;
    Real m_if_absent;
    /// The elements from the thread's first column on, or plenty.
    int m_room;
    VectorWords m_words[Owned::kVectors] = {};
    typename Owned::Values m_values = {};
};

}  // namespace rondo::cuda::row_norm
