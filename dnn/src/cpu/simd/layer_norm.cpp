// A row is read once for its two sums, and again from the cache for its results, while the next is fetched.
#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

using layer_norm::BackwardTensors;
using layer_norm::ForwardTensors;
using layer_norm::Problem;

/// Rows up to this width go a vector's worth at a time, to share the reductions and the square root.
constexpr int64_t kNarrow = 256;
/// Sums start afresh after this many elements, so that their rounding does not grow with the width.
constexpr int64_t kSummedAtOnce = 4096;

/// The parts that forward and backward share, for `block` rows at a time.
template <class T, int block>
struct Rows {
    using Values = VectorOf<T>;
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    static constexpr int64_t kSize = Values::kSize;

    struct Sums {
        Values first = 0, second = 0;

        RONDO_SIMD_INLINE Sums operator+(const Sums& other) const {
            return {first + other.first, second + other.second};
        }
    };

    /// One number for each row of a block.
    struct PerRow {
        alignas(kLineBytes) Real of[kSize];
    };

    /// Calls add(sums, at, count) for each vector of a row.
    RONDO_SIMD_INLINE static Sums sum_row(int64_t width, const auto& add) {
        Sums total;
        if constexpr (block > 1) {
            for_each_vector<kSize>({0, width}, [&](int64_t at, int64_t count) { add(total, at, count); });
            return total;
        }
        for (int64_t at = 0; at < width;) {
            const int64_t end = lesser(at + kSummedAtOnce, width);
            Sums chains[4];
            for (; at + 4 * kSize <= end; at += 4 * kSize)
                unrolled<4>([&](int chain) { add(chains[chain], at + chain * kSize, kSize); });
            for_each_vector<kSize>({at, end},
                                   [&](int64_t place, int64_t count) { add(chains[0], place, count); });
            total = total + ((chains[0] + chains[1]) + (chains[2] + chains[3]));
            at = end;
        }
        return total;
    }

    /// Lane r of the result is the total of sums_of(r), for r below `rows`.
    RONDO_SIMD_INLINE static Sums totals(int64_t rows, const auto& sums_of) {
        if constexpr (block == 1) {
            const Sums sums = sums_of(0);
            return {hn::SumOfLanes(Values::kTag, sums.first.raw),
                    hn::SumOfLanes(Values::kTag, sums.second.raw)};
        } else {
            Values first[block], second[block];
            for (int row = 0; row < block; ++row) {
                const Sums sums = row < rows ? sums_of(row) : Sums{};
                first[row] = sums.first;
                second[row] = sums.second;
            }
            return {gather<block>(first), gather<block>(second)};
        }
    }

    template <int count>
    RONDO_SIMD_INLINE static Values gather(const Values* rows) {
        if constexpr (count == 1) {
            return rows[0];
        } else {
            return add_pairs(gather<count / 2>(rows), gather<count / 2>(rows + count / 2));
        }
    }

    RONDO_SIMD_INLINE static PerRow per_row(Values values) {
        PerRow numbers;
        store(values, numbers.of);
        return numbers;
    }

    RONDO_SIMD_INLINE static Values only_first(int64_t count, Values values) {
        return count >= kSize ? values
                              : Values(hn::IfThenElseZero(hn::FirstN(Values::kTag, count), values.raw));
    }

    /// A weight or a bias in either of its dtypes.
    class Parameter {
    public:
        Parameter(const View& view, Real neutral)
            : m_data(view.data),
              m_wide(view.dtype == DTypeEnum::Float32 || sizeof(T) > 2),
              m_neutral(neutral) {}

        RONDO_SIMD_INLINE Values read(int64_t at, int64_t count) const {
            if (m_data == nullptr) [[unlikely]]
                return m_neutral;
            if (sizeof(T) > 2 || m_wide) return load(reinterpret_cast<const Real*>(m_data) + at, count);
            return load(reinterpret_cast<const T*>(m_data) + at, count);
        }

    private:
        const std::byte* m_data;
        bool m_wide;
        Real m_neutral;
    };

    static T* row_of(const View& view, int64_t row) { return view ? &view.at<T>(0, row, 0) : nullptr; }

    /// How far ahead of an element that is being written lies one that the next sums will read.
    static int64_t fetch_distance(int64_t width) { return block * width; }
};

template <class T, int block>
class Forward : Rows<T, block> {
    using Base = Rows<T, block>;
    using Base::kSize;
    using typename Base::Parameter;
    using typename Base::PerRow;
    using typename Base::Real;
    using typename Base::Sums;
    using typename Base::Values;

public:
    Forward(const Problem& problem, const ForwardTensors& tensors) : m_problem(problem), m_tensors(tensors) {}

    [[gnu::flatten]] void run(int64_t first, int64_t rows) const {
        const int64_t width = m_problem.width;
        const T* const x =
            m_tensors.residual ? add_residual(first, rows) : Base::row_of(m_tensors.data, first);
        // Measuring from the first element keeps the digits of a small spread round a large mean.
        PerRow origin{};
        for (int64_t row = 0; row < rows && !m_problem.rms; ++row) origin.of[row] = first_of(x + row * width);

        auto [shift, variance] = moments(x, rows, origin);
        // Where the first element is far from the mean, the sums cancel, and that mean is the better origin.
        const auto cancels = hn::Gt((shift * shift).raw, (variance * kMostCancellation).raw);
        if (!hn::AllFalse(Values::kTag, cancels)) [[unlikely]] {
            origin = Base::per_row(load(origin.of) + hn::IfThenElseZero(cancels, shift.raw));
            const Sums again = moments(x, rows, origin);
            shift = again.first;
            variance = again.second;
        }
        const Values rstd = 1 / Values(hn::Sqrt((variance + static_cast<Real>(m_problem.eps)).raw));

        write(first, rows, x, origin, Base::per_row(rstd), Base::per_row(-shift * rstd));
        if (m_tensors.mean)
            store(load(origin.of) + shift, &m_tensors.mean.template at<Real>(0, first, 0), rows);
        if (m_tensors.rstd) store(rstd, &m_tensors.rstd.template at<Real>(0, first, 0), rows);
    }

private:
    static constexpr Real kMostCancellation = 10;

    /// Each row's mean less its origin, and its variance.
    RONDO_SIMD_INLINE Sums moments(const T* x, int64_t rows, const PerRow& origin) const {
        const int64_t width = m_problem.width;
        const Sums totals = Base::totals(rows, [&](int64_t row) {
            return Base::sum_row(width, [&](Sums& sums, int64_t at, int64_t count) {
                const Values d = Base::only_first(count, load(x + row * width + at, count) - origin.of[row]);
                sums = {sums.first + d, mul_add(d, d, sums.second)};
            });
        });
        const Values share = 1 / static_cast<Real>(width);
        const Values shift = m_problem.rms ? Values(0) : totals.first * share;
        return {shift, totals.second * share - shift * shift};
    }

    RONDO_SIMD_INLINE Real first_of(const T* row) const {
        return hn::GetLane(load(row, m_problem.width).raw);
    }

    /// Leaves the rounded sum in dst if the caller does not want it.
    const T* add_residual(int64_t first, int64_t rows) const {
        const T* const data = Base::row_of(m_tensors.data, first);
        const T* const residual = Base::row_of(m_tensors.residual, first);
        T* const sum = Base::row_of(m_tensors.sum ? m_tensors.sum : m_tensors.dst, first);
        for_each_vector<kSize>({0, rows * m_problem.width}, [&](int64_t at, int64_t count) {
            store(load(data + at, count) + load(residual + at, count), sum + at, count);
        });
        return sum;
    }

    void write(int64_t first, int64_t rows, const T* x, const PerRow& origins, const PerRow& scales,
               const PerRow& offsets) const {
        const int64_t width = m_problem.width;
        const Parameter weight(m_tensors.weight, 1), bias(m_tensors.bias, 0);
        const T* upcoming = Base::row_of(m_tensors.data, first) + Base::fetch_distance(width);
        T* y = Base::row_of(m_tensors.dst, first);
        for (int64_t row = 0; row < rows; ++row, x += width, y += width, upcoming += width) {
            const Values origin = origins.of[row], scale = scales.of[row], offset = offsets.of[row];
            for_each_vector<kSize>({0, width}, [&](int64_t at, int64_t count) {
                __builtin_prefetch(upcoming + at);
                const Values normalized = mul_add(load(x + at, count) - origin, scale, offset);
                store(mul_add(normalized, weight.read(at, count), bias.read(at, count)), y + at, count);
            });
        }
    }

    const Problem& m_problem;
    const ForwardTensors& m_tensors;
};

template <class T, int block>
class Backward : Rows<T, block> {
    using Base = Rows<T, block>;
    using Base::kSize;
    using typename Base::Parameter;
    using typename Base::PerRow;
    using typename Base::Real;
    using typename Base::Sums;
    using typename Base::Values;

public:
    Backward(const Problem& problem, const BackwardTensors& tensors, const View& column_sums)
        : m_problem(problem), m_tensors(tensors), m_column_sums(column_sums) {}

    [[gnu::flatten]] void run(int64_t first, int64_t rows) const {
        const Sums totals = Base::totals(rows, [&](int64_t row) { return sum_row(first + row); });
        if (!m_tensors.ddata) return;
        const Values share = 1 / static_cast<Real>(m_problem.width);
        const PerRow through_mean = Base::per_row(m_problem.rms ? Values(0) : totals.first * share);
        const PerRow through_spread = Base::per_row(totals.second * share);
        for (int64_t row = 0; row < rows; ++row)
            write(first + row, through_mean.of[row], through_spread.of[row]);
    }

private:
    struct Row {
        const T *x, *diff;
        Values mean, rstd;
        Parameter weight;

        RONDO_SIMD_INLINE Values normalized(int64_t at, int64_t count) const {
            return Base::only_first(count, (load(x + at, count) - mean) * rstd);
        }
    };

    Row row_at(int64_t row) const {
        const auto statistic = [&](const View& view) { return view ? view.at<Real>(0, row, 0) : Real{0}; };
        return {Base::row_of(m_tensors.data, row), Base::row_of(m_tensors.diff, row),
                statistic(m_tensors.mean), statistic(m_tensors.rstd), Parameter(m_tensors.weight, 1)};
    }

    Sums sum_row(int64_t index) const {
        const Row row = row_at(index);
        Real* const dweight = reinterpret_cast<Real*>(m_column_sums.data);
        const int64_t to_dbias = m_column_sums.row_stride;
        return Base::sum_row(m_problem.width, [&](Sums& sums, int64_t at, int64_t count) {
            const Values diff = load(row.diff + at, count);
            const Values normalized = row.normalized(at, count);
            const Values gradient = diff * row.weight.read(at, count);
            sums = {sums.first + gradient, mul_add(gradient, normalized, sums.second)};
            if (dweight == nullptr) return;
            store(mul_add(diff, normalized, load(dweight + at)), dweight + at);
            store(diff + load(dweight + to_dbias + at), dweight + to_dbias + at);
        });
    }

    void write(int64_t index, Values through_mean, Values through_spread) const {
        const Row row = row_at(index);
        const T* const dsum = Base::row_of(m_tensors.dsum, index);
        T* const ddata = Base::row_of(m_tensors.ddata, index);
        const int64_t ahead = Base::fetch_distance(m_problem.width);
        for_each_vector<kSize>({0, m_problem.width}, [&](int64_t at, int64_t count) {
            __builtin_prefetch(row.x + at + ahead);
            __builtin_prefetch(row.diff + at + ahead);
            const Values gradient = load(row.diff + at, count) * row.weight.read(at, count);
            const Values result =
                (gradient - through_mean - through_spread * row.normalized(at, count)) * row.rstd;
            store(dsum != nullptr ? result + load(dsum + at, count) : result, ddata + at, count);
        });
    }

    const Problem& m_problem;
    const BackwardTensors& m_tensors;
    const View& m_column_sums;
};

template <template <class, int> class Pass>
void run_pass(const Problem& problem, Range rows, const auto&... arguments) {
    const auto run_blocks = [&]<class T, int block>() {
        const Pass<T, block> pass(problem, arguments...);
        for (int64_t row = rows.begin; row < rows.end; row += block)
            pass.run(row, lesser(block, rows.end - row));
    };
    const auto run_as = [&]<class T>(std::type_identity<T>) {
        problem.width <= kNarrow ? run_blocks.template operator()<T, VectorOf<T>::kSize>()
                                 : run_blocks.template operator()<T, 1>();
    };
    const DTypeEnum dtype = problem.dtype.enumv();
    dtype == DTypeEnum::Float64 ? run_as(std::type_identity<double>{}) : with_element(dtype, run_as);
}

}  // namespace

void normalize(const Problem& problem, const ForwardTensors& tensors, Range rows) {
    run_pass<Forward>(problem, rows, tensors);
}

void normalize_backward(const Problem& problem, const BackwardTensors& tensors, Range rows,
                        const View& column_sums) {
    run_pass<Backward>(problem, rows, tensors, column_sums);
}

}  // namespace rondo::cpu::RONDO_SIMD
