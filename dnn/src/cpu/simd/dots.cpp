#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

constexpr int kRowsAtOnce = 4;

/// The partial sums of `rows` dot products, each in a share of neighbouring lanes.
template <int rows, class Weight, class Real>
RONDO_SIMD_INLINE Vector<Real> partial_dots(const Dots<Real>& job, int64_t first) {
    if constexpr (rows > kRowsAtOnce) {
        const Vector<Real> low = partial_dots<rows / 2, Weight>(job, first);
        return add_pairs(low, partial_dots<rows / 2, Weight>(job, first + rows / 2));
    } else {
        const Weight* b[rows];
        Vector<Real> sums[rows];
        unrolled<rows>([&](int row) {
            b[row] = &job.b.template at<Weight>(0, lesser(first + row, job.count - 1), 0);
            sums[row] = 0;
        });
        for_each_vector<Vector<Real>::kSize>({0, job.depth}, [&](int64_t at, int64_t count) {
            const Vector<Real> a = load(job.a + at, count);
            unrolled<rows>([&](int row) { sums[row] = mul_add(a, load(b[row] + at, count), sums[row]); });
        });
        return total_each<rows>(sums);
    }
}

template <class Weight, class Real>
[[gnu::flatten]] void dots_of(const Dots<Real>& job) {
    for (int64_t first = 0; first < job.count; first += Vector<Real>::kSize) {
        Vector<Real> sums = partial_dots<Vector<Real>::kSize, Weight>(job, first);
        if (job.addend != nullptr) sums = sums + load(job.addend + first, job.count - first);
        store(sums, job.c + first, job.count - first);
    }
}

}  // namespace

void dots(const Dots<float>& job) {
    with_element(job.b.dtype, [&]<class Weight>(std::type_identity<Weight>) { dots_of<Weight>(job); });
}

void double_dots(const Dots<double>& job) { dots_of<double>(job); }

}  // namespace rondo::cpu::RONDO_SIMD
