// From sums of products to results, a pack at a time. A fused kernel and a separate pass both use this.
#pragma once

#include "common/elemwise/functions.h"
#include "common/layer/typed_pack.h"
#include "common/matrix_mul/problem.h"

namespace rondo::matrix_mul {

template <class Platform, class T, class Real>
class Epilogue {
public:
    /// What the caller reads ahead for one pack.
    struct Residuals {
        Pack<T> packs[kResiduals];
    };

    RONDO_INLINE Epilogue(const Formula& formula, const EpilogueTensors& tensors, int64_t columns)
        : m_formula(formula),
          m_tensors(tensors),
          m_columns(columns),
          m_alpha(scaled(formula.alpha, tensors.alpha)),
          m_beta(scaled(formula.beta, tensors.beta)) {}

    RONDO_INLINE Pack<Real> read_bias(int64_t column) const {
        Pack<Real> bias{};
        if (m_tensors.bias) add_pack<Platform>(bias, m_tensors.bias, 0, 0, column, m_columns - column);
        return bias;
    }

    RONDO_INLINE Residuals read_residuals(int64_t row, int64_t column) const {
        Residuals residuals{};
        RONDO_UNROLL
        for (int which = 0; which < kResiduals; ++which) {
            const View& view = m_tensors.residuals[which];
            if (view) residuals.packs[which] = read_pack(address(view, row, column), 1, m_columns - column);
        }
        return residuals;
    }

    /// Finishes `count` packs in one column, `row_step` rows apart, and writes those before `end_row`.
    template <int count>
    RONDO_INLINE void finish(Pack<Real> (&sums)[count], const Pack<Real>& bias,
                             const Residuals (&residuals)[count], int64_t row, int row_step, int64_t end_row,
                             int64_t column) const {
        const auto write = [&](const View& view) {
            RONDO_UNROLL
            for (int pack = 0; pack < count; ++pack) {
                if (row + pack * row_step < end_row)
                    write_pack(convert_pack<T>(sums[pack]), address(view, row + pack * row_step, column), 1,
                               m_columns - column);
            }
        };
        update(sums, [&](Real sum, int, int i) { return m_alpha * sum + bias.value[i]; });
        if (m_tensors.pre_activation) write(m_tensors.pre_activation);
        apply(m_formula.activation, sums);
        RONDO_UNROLL
        for (int which = 0; which < kResiduals; ++which) {
            if (!m_tensors.residuals[which]) continue;
            const auto scaled_residual = [&](int pack, int i) {
                return m_beta * convert<Real>(residuals[pack].packs[which].value[i]);
            };
            if (m_formula.binaries[which] == Formula::Binary::ADD) {
                combine<Mode::ADD>(sums, scaled_residual);
            } else {
                combine<Mode::MUL>(sums, scaled_residual);
            }
        }
        apply(m_formula.unary, sums);
        write(m_tensors.dst);
    }

private:
    using Math = typename Platform::template Math<T>;
    using Mode = elemwise::Mode;

    RONDO_INLINE static Real scaled(double value, const View& factor) {
        return static_cast<Real>(value) * (factor ? load<Platform, Real>(factor, 0, 0) : 1);
    }

    RONDO_INLINE static T* address(const View& view, int64_t row, int64_t column) {
        return reinterpret_cast<T*>(view.data) + row * view.row_stride + column;
    }

    template <int count, class Change>
    RONDO_INLINE static void update(Pack<Real> (&sums)[count], Change change) {
        RONDO_UNROLL
        for (int pack = 0; pack < count; ++pack) {
            RONDO_UNROLL
            for (int i = 0; i < kPack; ++i) sums[pack].value[i] = change(sums[pack].value[i], pack, i);
        }
    }

    template <Mode mode, int count, class... Operand>
    RONDO_INLINE static void combine(Pack<Real> (&sums)[count], Operand... operand) {
        update(sums, [&](Real sum, [[maybe_unused]] int pack, [[maybe_unused]] int i) {
            return elemwise::Function<mode>::template of<Math, Real>(sum, operand(pack, i)...);
        });
    }

    template <int count>
    RONDO_INLINE static void apply(Formula::Unary function, Pack<Real> (&sums)[count]) {
        switch (function) {
            case Formula::Unary::IDENTITY: return;
            case Formula::Unary::RELU: return combine<Mode::RELU>(sums);
            case Formula::Unary::TANH: return combine<Mode::TANH>(sums);
            case Formula::Unary::SIGMOID: return combine<Mode::SIGMOID>(sums);
            case Formula::Unary::GELU: return combine<Mode::GELU>(sums);
            case Formula::Unary::SILU: return combine<Mode::SILU>(sums);
        }
    }

    const Formula& m_formula;
    const EpilogueTensors& m_tensors;
    int64_t m_columns;
    Real m_alpha, m_beta;
};

}  // namespace rondo::matrix_mul
