// From sums of products to results, a pack at a time. A fused kernel and a separate pass both use this.
#pragma once

#include "common/elemwise/functions.h"
#include "common/layer/typed_pack.h"
#include "common/matrix_mul/problem.h"

namespace rondo::matrix_mul {

/// The steps follow each other in the order of the methods. With `whole_packs`, every pack that the caller
/// names is complete and aligned, and every stride fits an int.
template <class Platform, class T, class Real, bool whole_packs = false>
class Epilogue {
public:
    RONDO_INLINE Epilogue(const Formula& formula, const EpilogueTensors& tensors, int64_t columns)
        : m_formula(formula),
          m_tensors(tensors),
          m_columns(columns),
          m_alpha(scaled(formula.alpha, tensors.alpha)),
          m_beta(scaled(formula.beta, tensors.beta)) {}

    RONDO_INLINE static T* address(const View& view, int row, int column) {
        const int64_t stride = whole_packs ? static_cast<int>(view.row_stride) : view.row_stride;
        return reinterpret_cast<T*>(view.data) + column + row * stride;
    }

    RONDO_INLINE Words<T> read(const View& view, int row, int column) const {
        return view ? read_pack(address(view, row, column), 1, m_columns - column) : Words<T>{};
    }

    /// Gives the pre-activation of packs that share their columns.
    template <int count>
    RONDO_INLINE void add_bias(Pack<Real> (&sums)[count], const Pack<Real>& bias) const {
        update(sums, [&](Real sum, int, int i) { return m_alpha * sum + bias.value[i]; });
    }

    template <int count>
    RONDO_INLINE void activate(Pack<Real> (&sums)[count]) const {
        apply(m_formula.activation, sums);
    }

    /// `residual(which, pack)` gives the Words of a residual that is present.
    template <int count, class Residual>
    RONDO_INLINE void join_residuals(Pack<Real> (&sums)[count], Residual residual) const {
        RONDO_UNROLL
        for (int which = 0; which < kResiduals; ++which) {
            if (!m_tensors.residuals[which]) continue;
            Words<T> packs[count];
            RONDO_UNROLL
            for (int pack = 0; pack < count; ++pack) packs[pack] = residual(which, pack);
            const auto term = [&](int pack, int i) { return m_beta * packs[pack].template widened<Real>(i); };
            if (m_formula.binaries[which] == Formula::Binary::ADD) {
                combine<Mode::ADD>(sums, term);
            } else {
                combine<Mode::MUL>(sums, term);
            }
        }
    }

    template <int count>
    RONDO_INLINE void apply_unary(Pack<Real> (&sums)[count]) const {
        apply(m_formula.unary, sums);
    }

    RONDO_INLINE void write(const Words<T>& rounded, const View& view, int row, int column) const {
        T* const first = address(view, row, column);
        whole_packs ? rounded.write(first) : write_pack(rounded, first, 1, m_columns - column);
    }

private:
    using Math = Platform::template Math<T>;
    using Mode = elemwise::Mode;

    RONDO_INLINE static Real scaled(double value, const View& factor) {
        return static_cast<Real>(value) * (factor ? load<Platform, Real>(factor, 0, 0) : 1);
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
        if (function == Formula::Unary::IDENTITY) return;
        switch (function) {
            case Formula::Unary::RELU: return combine<Mode::RELU>(sums);
            case Formula::Unary::TANH: return combine<Mode::TANH>(sums);
            case Formula::Unary::SIGMOID: return combine<Mode::SIGMOID>(sums);
            case Formula::Unary::GELU: return combine<Mode::GELU>(sums);
            default: return combine<Mode::SILU>(sums);
        }
    }

    const Formula& m_formula;
    const EpilogueTensors& m_tensors;
    int64_t m_columns;
    Real m_alpha, m_beta;
};

}  // namespace rondo::matrix_mul
