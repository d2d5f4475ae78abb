#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

/// Writes read(row, column, count) to each vector that has valid columns, and zeros to the others.
template <class To>
RONDO_SIMD_INLINE void write_rows(const Copy& job, int64_t columns, const auto& read) {
    const int64_t width = job.width;
    for (int64_t row = 0; row < job.rows; ++row) {
        To* const to = &job.destination.at<To>(0, row, 0);
        int64_t at = 0;
        for (; at + kLanes <= columns; at += kLanes) store(read(row, at, kLanes), to + at);
        for (; at < width; at += kLanes)
            store(at < columns ? read(row, at, columns - at) : Floats(0), to + at, width - at);
    }
}

template <class T>
RONDO_SIMD_INLINE auto reader_of(const View& view) {
    return [first = &view.at<const T>(0, 0, 0), pitch = view.row_stride](
               int64_t row, int64_t at, int64_t count) { return load(first + row * pitch + at, count); };
}

/// Replaces the block's lines with those that `line_at` makes from the old ones.
RONDO_SIMD_INLINE void shuffle(Floats (&block)[kLanes], const auto& line_at) {
    Floats next[kLanes];
    unrolled<kLanes>([&](int line) { next[line] = line_at(line); });
    unrolled<kLanes>([&](int line) { block[line] = next[line]; });
}

RONDO_SIMD_INLINE void transpose(Floats (&block)[kLanes]) {
    if constexpr (kLanes == 8) {
        // AVX2 is slow to move lanes between a vector's halves, so only the first round does.
        shuffle(block, [&](int line) {
            const auto low = block[line % 4].raw, high = block[line % 4 + 4].raw;
            return line < 4 ? hn::ConcatLowerLower(Tag{}, high, low) : hn::ConcatUpperUpper(Tag{}, high, low);
        });
        unrolled<2>([&](int /*round*/) {
            shuffle(block, [&](int line) {
                const int first = line / 4 * 4 + line % 4 / 2;
                const auto a = block[first].raw, b = block[first + 2].raw;
                return line % 2 == 0 ? hn::InterleaveLower(Tag{}, a, b) : hn::InterleaveUpper(Tag{}, a, b);
            });
        });
    } else {
        unrolled<__builtin_ctz(kLanes)>([&](int /*round*/) {
            shuffle(block, [&](int line) {
                const auto low = block[2 * line % kLanes].raw, high = block[2 * line % kLanes + 1].raw;
                return line < kLanes / 2 ? hn::ConcatEven(Tag{}, high, low) : hn::ConcatOdd(Tag{}, high, low);
            });
        });
    }
}

template <class To, class From>
[[gnu::flatten]] void copy_transposed(const Copy& job) {
    const int64_t from_pitch = job.source.column_stride, to_pitch = job.destination.row_stride;
    for (int64_t column = 0; column < job.width; column += kLanes) {
        for (int64_t row = 0; row < job.rows; row += kLanes) {
            const From* const from = &job.source.at<From>(0, row, column);
            To* const to = &job.destination.at<To>(0, row, column);
            const int64_t rows = job.rows - row, columns = job.columns - column;
            if (rows >= kLanes && columns >= kLanes) {
                Floats block[kLanes];
                unrolled<kLanes>([&](int line) { block[line] = load(from + line * from_pitch); });
                transpose(block);
                unrolled<kLanes>([&](int line) { store(block[line], to + line * to_pitch); });
                continue;
            }
            Floats edge[kLanes];
            for (int line = 0; line < kLanes; ++line)
                edge[line] = line < columns ? load(from + line * from_pitch, rows) : Floats(0);
            transpose(edge);
            for (int line = 0; line < lesser(rows, kLanes); ++line)
                store(edge[line], to + line * to_pitch, job.width - column);
        }
    }
}

template <class To, class From>
void copy_from(const Copy& job) {
    if (job.source.column_stride != 1) return copy_transposed<To, From>(job);
    const auto source = reader_of<From>(job.source);
    if (!job.addend) return write_rows<To>(job, job.columns, source);
    with_element(job.addend.dtype, [&]<class Addend>(std::type_identity<Addend>) {
        const auto addend = reader_of<Addend>(job.addend);
        write_rows<To>(job, job.columns, [&](auto... place) { return source(place...) + addend(place...); });
    });
}

}  // namespace

void copy(const Copy& job) {
    if (!job.source && job.addend)
        return copy({job.destination, job.addend, job.rows, job.columns, job.width});
    with_element(job.destination.dtype, [&]<class To>(std::type_identity<To>) {
        if (!job.source) return write_rows<To>(job, job.width, [](auto...) { return Floats(0); });
        with_element(job.source.dtype,
                     [&]<class From>(std::type_identity<From>) { copy_from<To, From>(job); });
    });
}

}  // namespace rondo::cpu::RONDO_SIMD
