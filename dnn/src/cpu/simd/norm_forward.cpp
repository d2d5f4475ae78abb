#include "cpu/simd/norm_rows.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

/// A narrow row's weight or bias, widened once, since choosing its form would slow every vector.
template <class T>
class HeldParameter {
public:
    HeldParameter(const Parameter<T>& given, int64_t width) {
        for_each_vector<VectorOf<T>::kSize>(
            {0, width}, [&](int64_t at, int64_t count) { store(given.read(at, count), m_values + at); });
    }

    RONDO_SIMD_INLINE VectorOf<T> read(int64_t at, int64_t /*count*/) const { return load(m_values + at); }

private:
    alignas(kLineBytes) RealOf<T> m_values[kNarrowBytes / sizeof(T)];
};

/// It copies what its loops need, since the compiler takes a vector's store to change anything in memory.
template <class T, Width size>
class ForwardBlock {
public:
    ForwardBlock(const layer_norm::Problem& problem, const layer_norm::ForwardTensors& tensors, Range rows)
        : m_problem(problem),
          m_tensors(tensors),
          m_rows(rows),
          m_width(problem.width),
          m_data(row_of<T>(tensors.data, rows.begin)),
          m_y(row_of<T>(tensors.dst, rows.begin)) {}

    void run(const auto& weight, const auto& bias) const {
        const T* const x = m_tensors.residual ? add_residual() : m_data;
        // Measuring from the first element keeps the digits of a small spread round a large mean.
        PerRow<Real> origin(0);
        const bool centres = !m_problem.rms;
        Moments moments = moments_of(
            x, [&](int64_t row) { return origin.of[row] = centres ? first_of(x + row * m_width) : 0; });
        // Where the first element is far from the mean, the sums cancel, and that mean is the better origin.
        const auto cancels = moments.variance * kMostCancellation < moments.shift * moments.shift;
        if (!hn::AllFalse(Values::kTag, cancels)) [[unlikely]] {
            origin = PerRow<Real>(load(origin.of) + hn::IfThenElseZero(cancels, moments.shift.raw));
            moments = moments_of(x, [&](int64_t row) { return origin.of[row]; });
        }
        const Values rstd = 1 / Values(hn::Sqrt((moments.variance + static_cast<Real>(m_problem.eps)).raw));

        write(x, origin, PerRow<Real>(rstd), PerRow<Real>(-moments.shift * rstd), weight, bias);
        if (m_tensors.mean)
            store(load(origin.of) + moments.shift, row_of<Real>(m_tensors.mean, m_rows.begin), m_rows.size());
        if (m_tensors.rstd) store(rstd, row_of<Real>(m_tensors.rstd, m_rows.begin), m_rows.size());
    }

private:
    using Real = RealOf<T>;
    using Values = Vector<Real>;

    static constexpr Real kMostCancellation = 10;
    /// Main memory answers later than a block of narrow rows ends.
    static constexpr int64_t kLeadElements = size == Width::NARROW ? 4096 / sizeof(T) : 0;

    /// Each row's mean less its origin, and its variance.
    struct Moments {
        Values shift, variance;
    };

    Real first_of(const T* row) const {
        if constexpr (std::is_same_v<T, Real>) {
            return *row;
        } else {
            return hn::GetLane(load(row, m_width).raw);
        }
    }

    /// Leaves the rounded sum in dst if the caller does not want it.
    const T* add_residual() const {
        const T* const residual = row_of<T>(m_tensors.residual, m_rows.begin);
        T* const sum = m_tensors.sum ? row_of<T>(m_tensors.sum, m_rows.begin) : m_y;
        for_each_vector<Values::kSize>({0, m_rows.size() * m_width}, [&](int64_t at, int64_t count) {
            store(load(m_data + at, count) + load(residual + at, count), sum + at, count);
        });
        return sum;
    }

    Moments moments_of(const T* x, const auto& origin_of) const {
        const Sums<Real> means = row_means<Real, size>(m_rows.size(), m_width, [&](int64_t row) {
            return [x = x + row * m_width, y = m_y + row * m_width, origin = Values(origin_of(row))](
                       Sums<Real>& sums, int64_t at, int64_t count) {
                if (size != Width::WIDE) fetch(y + at);
                const Values centred = only_first(count, load(x + at, count) - origin);
                sums = {sums.first + centred, mul_add(centred, centred, sums.second)};
            };
        });
        const Values shift = m_problem.rms ? Values(0) : means.first;
        return {shift, means.second - shift * shift};
    }

    void write(const T* block, const PerRow<Real>& origins, const PerRow<Real>& scales,
               const PerRow<Real>& offsets, const auto& weight, const auto& bias) const {
        for_each_stretch<size>(m_rows.size(), m_width, [&](int64_t row, Range columns) {
            const Values origin = origins.of[row], scale = scales.of[row], offset = offsets.of[row];
            const T* const x = block + row * m_width;
            const T* const upcoming = m_data + (m_rows.size() + row) * m_width + kLeadElements;
            T* const y = m_y + row * m_width;
            for_each_vector<Values::kSize>(columns, [&](int64_t at, int64_t count) {
                if (size != Width::WIDE) fetch(upcoming + at);
                const Values normalized = mul_add(load(x + at, count) - origin, scale, offset);
                store(mul_add(normalized, weight.read(at, count), bias.read(at, count)), y + at, count);
            });
        });
    }

    const layer_norm::Problem& m_problem;
    const layer_norm::ForwardTensors& m_tensors;
    Range m_rows;
    int64_t m_width;
    const T* m_data;
    T* m_y;
};

template <class T, Width size>
[[gnu::flatten, gnu::noinline]] void normalize_rows(const layer_norm::Problem& problem,
                                                    const layer_norm::ForwardTensors& tensors, Range rows) {
    const auto parameter = [&](const View& view, RealOf<T> neutral) {
        if constexpr (size == Width::NARROW) {
            return HeldParameter<T>({view, neutral}, problem.width);
        } else {
            return Parameter<T>(view, neutral);
        }
    };
    const auto weight = parameter(tensors.weight, 1), bias = parameter(tensors.bias, 0);
    for_each_block<T>(problem, rows,
                      [&](Range block) { ForwardBlock<T, size>(problem, tensors, block).run(weight, bias); });
}

}  // namespace

void normalize(const layer_norm::Problem& problem, const layer_norm::ForwardTensors& tensors, Range rows) {
    with_row_type(problem, [&]<class T, Width size> { normalize_rows<T, size>(problem, tensors, rows); });
}

}  // namespace rondo::cpu::RONDO_SIMD
