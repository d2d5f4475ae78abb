// The register tile that every packed product is made of.
#include <utility>

#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

template <class Real, class Weight, int rows, int vectors>
class Accumulators {
public:
    RONDO_SIMD_INLINE Accumulators() {
        for_each([&](int row, int vector) { m_sums[row][vector] = 0; });
    }

    /// Holds whichever operand takes fewer registers.
    RONDO_SIMD_INLINE void add_products(const Real* a, int64_t a_row, const Weight* b) {
        const auto left = [&](int row) { return Vector<Real>(a[row * a_row]); };
        const auto right = [&](int vector) { return load(b + vector * kWidth); };
        Vector<Real> held[rows < vectors ? rows : vectors];
        if constexpr (rows < vectors) {
            unrolled<rows>([&](int row) { held[row] = left(row); });
            unrolled<vectors>([&](int vector) {
                const Vector<Real> weights = right(vector);
                unrolled<rows>([&](int row) { add_product(row, vector, held[row], weights); });
            });
        } else {
            unrolled<vectors>([&](int vector) { held[vector] = right(vector); });
            unrolled<rows>([&](int row) {
                const Vector<Real> factor = left(row);
                unrolled<vectors>([&](int vector) { add_product(row, vector, factor, held[vector]); });
            });
        }
    }

    RONDO_SIMD_INLINE void add(const Accumulators& other) {
        for_each([&](int row, int vector) { add_at(row, vector, other.m_sums[row][vector]); });
    }
    RONDO_SIMD_INLINE void add(const Real* from, int64_t pitch) {
        for_each(
            [&](int row, int vector) { add_at(row, vector, load(from + row * pitch + vector * kWidth)); });
    }
    RONDO_SIMD_INLINE void write(Real* to, int64_t pitch) const {
        for_each(
            [&](int row, int vector) { store(m_sums[row][vector], to + row * pitch + vector * kWidth); });
    }
    RONDO_SIMD_INLINE static void prefetch(const Real* at, int64_t pitch) {
        for_each([&](int row, int vector) { fetch(at + row * pitch + vector * kWidth); });
    }

private:
    static constexpr int64_t kWidth = Vector<Real>::kSize;

    RONDO_SIMD_INLINE static void for_each(const auto& action) {
        unrolled<rows * vectors>([&](int index) { action(index / vectors, index % vectors); });
    }

    RONDO_SIMD_INLINE void add_product(int row, int vector, Vector<Real> a, Vector<Real> b) {
        m_sums[row][vector] = mul_add(a, b, m_sums[row][vector]);
    }
    RONDO_SIMD_INLINE void add_at(int row, int vector, Vector<Real> values) {
        m_sums[row][vector] = m_sums[row][vector] + values;
    }

    Vector<Real> m_sums[rows][vectors];
};

/// With few registers a step is so short that the loop's own instructions count, most on a shared core.
constexpr int kStepsAtOnce = kRegisters < 32 ? 2 : 1;

template <class Real, class Weight, int rows, int vectors>
[[gnu::flatten]] void multiply_tile(const Tile<Real>& tile) {
    using Sums = Accumulators<Real, Weight, rows, vectors>;
    // A small tile waits for each multiply-add's result, unless it keeps two sets of sums.
    constexpr bool kAlternates = rows * vectors * 8 <= 2 * kRegisters || rows * vectors < 8;
    constexpr bool kPrefetches = rows * vectors >= 12;
    const int64_t a_row = tile.a_row, a_step = tile.a_step, b_step = tile.b_step;
    const Real* a = tile.a;
    const auto* b = static_cast<const Weight*>(tile.b);
    const auto take_step = [&](Sums& sums) {
        sums.add_products(a, a_row, b);
        a += a_step;
        b += b_step;
    };

    Sums sums;
    int64_t left = tile.depth;
    if constexpr (kAlternates) {
        Sums others;
        for (; left >= 2; left -= 2) {
            take_step(sums);
            take_step(others);
        }
        sums.add(others);
    }
    if (kPrefetches && left >= 16) Sums::prefetch(tile.c, tile.c_row);
    if (kPrefetches && tile.upcoming != nullptr) {
#pragma GCC unroll kStepsAtOnce
        for (const std::byte* upcoming = tile.upcoming; left > 0; --left, upcoming += tile.upcoming_step) {
            fetch_to_level_2(upcoming);
            take_step(sums);
        }
    }
#pragma GCC unroll kStepsAtOnce
    for (; left > 0; --left) take_step(sums);
    if (tile.addend != nullptr) sums.add(tile.addend, tile.addend_row);
    sums.write(tile.c, tile.c_row);
}

/// A quarter of the registers is for the operands.
constexpr int most_rows(int vectors) {
    const int fitting = kRegisters * 3 / 4 / vectors;
    return fitting < kMostTileRows ? fitting : kMostTileRows;
}

template <class Real, class Weight, int... index>
constexpr Tiles<Real> make_tiles(std::integer_sequence<int, index...> /*tiles*/) {
    Tiles<Real> table{Vector<Real>::kSize, {}, {}};
    const auto add = [&]<int vectors, int rows>() {
        table.most_rows[vectors - 1] = most_rows(vectors);
        if constexpr (rows <= most_rows(vectors))
            table.kernels[vectors - 1][rows - 1] = multiply_tile<Real, Weight, rows, vectors>;
    };
    (add.template operator()<index / kMostTileRows + 1, index % kMostTileRows + 1>(), ...);
    return table;
}

template <class Real, class Weight>
constexpr Tiles<Real> kTiles =
    make_tiles<Real, Weight>(std::make_integer_sequence<int, kPanelVectors * kMostTileRows>{});

}  // namespace

const Tiles<float>& tiles(DTypeEnum b) {
    return *with_element(b, []<class Weight>(std::type_identity<Weight>) { return &kTiles<float, Weight>; });
}

const Tiles<double>& double_tiles() { return kTiles<double, double>; }

}  // namespace rondo::cpu::RONDO_SIMD
