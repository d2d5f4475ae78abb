// What LayerNorm's two passes share. Both take a block of rows: they read it once for two sums per row, and
// again from the cache for the results. The first loop fetches the results' lines, the second the next block.
#pragma once

#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {

/// NARROW rows get the plainest loops. Lines fetched for WIDE rows would leave the level 1 cache before their
/// use, and the hardware's prefetcher follows such rows anyway.
enum class Width : uint8_t { NARROW, MEDIUM, WIDE };
constexpr int64_t kNarrowBytes = 1024;
constexpr int64_t kMediumBytes = 8192;

template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class Real>
struct Sums {
    Vector<Real> first = 0, second = 0;

    RONDO_SIMD_INLINE Sums operator+(const Sums& other) const {
        return {first + other.first, second + other.second};
    }
};

/// One number for each row of a block.
template <class Real>
struct PerRow {
    alignas(kLineBytes) Real of[Vector<Real>::kSize];

    RONDO_SIMD_INLINE explicit PerRow(Vector<Real> values) { store(values, of); }
};

template <class Real>
RONDO_SIMD_INLINE Vector<Real> only_first(int64_t count, Vector<Real> values) {
    if (count >= values.kSize) return values;
    return hn::IfThenElseZero(hn::FirstN(values.kTag, count), values.raw);
}

/// Calls add(sums, at, count) for each vector of a row.
template <class Real, Width size>
RONDO_SIMD_INLINE Sums<Real> sum_row(int64_t width, const auto& add) {
    constexpr int64_t kSize = Vector<Real>::kSize;
    constexpr int kChains = 4;
    // Sums start afresh after this many elements, so that their rounding does not grow with the width.
    constexpr int64_t kAtOnce = 4096;
    const int64_t chained = size == Width::NARROW ? 0 : width - width % (kChains * kSize);
    Sums<Real> total;
    for (int64_t at = 0; at < chained;) {
        Sums<Real> chains[kChains];
        for (const int64_t end = lesser(at + kAtOnce, chained); at < end; at += kChains * kSize)
            unrolled<kChains>([&](int chain) { add(chains[chain], at + chain * kSize, kSize); });
        total = total + ((chains[0] + chains[1]) + (chains[2] + chains[3]));
    }
    for_each_vector<kSize>({chained, width}, [&](int64_t at, int64_t count) { add(total, at, count); });
    return total;
}

/// Lane r of the result holds row r's means, where add(r) gives sum_row's callback.
template <class Real, Width size>
RONDO_SIMD_INLINE Sums<Real> row_means(int64_t rows, int64_t width, const auto& add) {
    constexpr int kSize = Vector<Real>::kSize;
    Vector<Real> first[kSize], second[kSize];
    for (int row = 0; row < kSize; ++row) {
        const Sums<Real> sums = row < rows ? sum_row<Real, size>(width, add(row)) : Sums<Real>{};
        first[row] = sums.first;
        second[row] = sums.second;
    }
    const Vector<Real> share = 1 / static_cast<Real>(width);
    return {total_each<kSize>(first) * share, total_each<kSize>(second) * share};
}

/// A weight or a bias in either of its dtypes.
template <class T>
class Parameter {
public:
    Parameter(const View& view, RealOf<T> neutral)
        : m_data(view.data), m_wide(view.dtype == DTypeEnum::Float32), m_neutral(neutral) {}

    RONDO_SIMD_INLINE VectorOf<T> read(int64_t at, int64_t count) const {
        if (m_data == nullptr) [[unlikely]]
            return m_neutral;
        if (sizeof(T) > 2 || m_wide) return load(reinterpret_cast<const RealOf<T>*>(m_data) + at, count);
        return load(reinterpret_cast<const T*>(m_data) + at, count);
    }

private:
    const std::byte* m_data;
    bool m_wide;
    RealOf<T> m_neutral;
};

template <class T>
T* row_of(const View& view, int64_t row) {
    return view ? &view.at<T>(0, row, 0) : nullptr;
}

/// Calls write(row, columns) to cover a block. Wide rows take turns, so that they share each read of the
/// weight.
template <Width size>
RONDO_SIMD_INLINE void for_each_stretch(int64_t rows, int64_t width, const auto& write) {
    constexpr int64_t kStretch = 1024;
    if constexpr (size == Width::NARROW) {
        for (int64_t row = 0; row < rows; ++row) write(row, Range{0, width});
        return;
    }
    for (int64_t column = 0; column < width; column += kStretch) {
        for (int64_t row = 0; row < rows; ++row) write(row, Range{column, lesser(column + kStretch, width)});
    }
}

/// Calls run(block of rows). A block's statistics fit one vector.
template <class T>
RONDO_SIMD_INLINE void for_each_block(const layer_norm::Problem& problem, Range rows, const auto& run) {
    constexpr int64_t kLeastRows = 4;
    constexpr int64_t kElements = 2048;
    const int64_t fitting = kElements / problem.width;
    const int64_t count = lesser(fitting > kLeastRows ? fitting : kLeastRows, VectorOf<T>::kSize);
    for (int64_t row = rows.begin; row < rows.end; row += count)
        run(Range{row, lesser(row + count, rows.end)});
}

/// Calls run<T, Width>().
RONDO_SIMD_INLINE void with_row_type(const layer_norm::Problem& problem, const auto& run) {
    const auto run_as = [&]<class T>(std::type_identity<T>) {
        const int64_t bytes = problem.width * sizeof(T);
        if (bytes < kNarrowBytes) return run.template operator()<T, Width::NARROW>();
        if (bytes <= kMediumBytes) return run.template operator()<T, Width::MEDIUM>();
        return run.template operator()<T, Width::WIDE>();
    };
    const DTypeEnum dtype = problem.dtype.enumv();
    dtype == DTypeEnum::Float64 ? run_as(std::type_identity<double>{}) : with_element(dtype, run_as);
}

}  // namespace rondo::cpu::RONDO_SIMD
