#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

constexpr int kRowsAtOnce = 4;

/// The partial sums of `rows` dot products, each in kLanes / rows neighbouring lanes.
template <int rows, class Weight>
RONDO_SIMD_INLINE Floats partial_dots(const Dots& job, int64_t first) {
    if constexpr (rows > kRowsAtOnce) {
        const Floats low = partial_dots<rows / 2, Weight>(job, first);
        return add_pairs(low, partial_dots<rows / 2, Weight>(job, first + rows / 2));
    } else {
        const Weight* b[rows];
        Floats sums[rows];
        unrolled<rows>([&](int row) {
            b[row] = &job.b.at<Weight>(0, lesser(first + row, job.count - 1), 0);
            sums[row] = 0;
        });
        for_each_vector<kLanes>({0, job.depth}, [&](int64_t at, int64_t count) {
            const Floats a = load(job.a + at, count);
            unrolled<rows>([&](int row) { sums[row] = mul_add(a, load(b[row] + at, count), sums[row]); });
        });
        return add_pairs(add_pairs(sums[0], sums[1]), add_pairs(sums[2], sums[3]));
    }
}

template <class Weight>
[[gnu::flatten]] void dots_of(const Dots& job) {
    for (int64_t first = 0; first < job.count; first += kLanes) {
        Floats sums = partial_dots<kLanes, Weight>(job, first);
        if (job.addend != nullptr) sums = sums + load(job.addend + first, job.count - first);
        store(sums, job.c + first, job.count - first);
    }
}

}  // namespace

void dots(const Dots& job) {
    with_element(job.b.dtype, [&]<class Weight>(std::type_identity<Weight>) { dots_of<Weight>(job); });
}

}  // namespace rondo::cpu::RONDO_SIMD
