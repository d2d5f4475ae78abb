#include "cpu/simd/norm_rows.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

template <class T>
struct Row {
    using Real = RealOf<T>;
    using Values = Vector<Real>;

    Row(const layer_norm::BackwardTensors& tensors, int64_t row)
        : x(row_of<T>(tensors.data, row)),
          diff(row_of<T>(tensors.diff, row)),
          dsum(row_of<T>(tensors.dsum, row)),
          ddata(row_of<T>(tensors.ddata, row)),
          weight(tensors.weight, 1),
          mean(tensors.mean ? *row_of<Real>(tensors.mean, row) : 0),
          rstd(*row_of<Real>(tensors.rstd, row)) {}

    Values normalized(int64_t at, int64_t count) const {
        return only_first(count, (load(x + at, count) - mean) * rstd);
    }

    /// Adds one vector to the row's two sums, and to the columns' unless `dweight` is null.
    void add(Sums<Real>& sums, Real* dweight, Real* dbias, int64_t at, int64_t count) const {
        if (ddata != nullptr) fetch(ddata + at);
        const Values incoming = load(diff + at, count);
        const Values shown = normalized(at, count);
        const Values gradient = incoming * weight.read(at, count);
        sums = {sums.first + gradient, mul_add(gradient, shown, sums.second)};
        if (dweight == nullptr) return;
        store(mul_add(incoming, shown, load(dweight + at)), dweight + at);
        store(incoming + load(dbias + at), dbias + at);
    }

    void write(Range columns, Values through_mean, Values through_spread, int64_t to_next_block) const {
        for_each_vector<Values::kSize>(columns, [&](int64_t at, int64_t count) {
            fetch(x + at + to_next_block);
            fetch(diff + at + to_next_block);
            const Values gradient = load(diff + at, count) * weight.read(at, count);
            const Values result = (gradient - through_mean - through_spread * normalized(at, count)) * rstd;
            store(dsum != nullptr ? result + load(dsum + at, count) : result, ddata + at, count);
        });
    }

    const T *x, *diff, *dsum;
    T* ddata;
    Parameter<T> weight;
    Values mean, rstd;
};

template <class T, Width size>
[[gnu::flatten, gnu::noinline]] void run_block(const layer_norm::Problem& problem,
                                               const layer_norm::BackwardTensors& tensors, Range rows,
                                               const View& column_sums) {
    using Real = RealOf<T>;
    Real* const dweight = row_of<Real>(column_sums, 0);
    Real* const dbias = row_of<Real>(column_sums, 1);
    const Sums<Real> means = row_means<Real, size>(rows.size(), problem.width, [&](int64_t index) {
        return [=, row = Row<T>(tensors, rows.begin + index)](Sums<Real>& sums, int64_t at, int64_t count) {
            row.add(sums, dweight, dbias, at, count);
        };
    });
    if (!tensors.ddata) return;
    const PerRow<Real> through_mean(problem.rms ? Vector<Real>(0) : means.first),
        through_spread(means.second);
    for_each_stretch<size>(rows.size(), problem.width, [&](int64_t index, Range columns) {
        Row<T>(tensors, rows.begin + index)
            .write(columns, through_mean.of[index], through_spread.of[index], rows.size() * problem.width);
    });
}

}  // namespace

void normalize_backward(const layer_norm::Problem& problem, const layer_norm::BackwardTensors& tensors,
                        Range rows, const View& column_sums) {
    with_row_type(problem, [&]<class T, Width size> {
        for_each_block<T>(problem, rows,
                          [&](Range block) { run_block<T, size>(problem, tensors, block, column_sums); });
    });
}

}  // namespace rondo::cpu::RONDO_SIMD
