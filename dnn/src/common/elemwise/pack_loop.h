// Elemwise for any Platform (see common/device/pointwise_primitives.h): one kernel for every mode and stride.
#pragma once

#include "common/elemwise/problem.h"
#include "common/layer/typed_pack.h"

namespace rondo::elemwise {

/// Each call computes one pack along axis 0.
template <class Math, class T, class Real, int arity>
struct PackKernel {
    Problem problem;
    Tensors tensors;
    int64_t packs_per_row;

    RONDO_INLINE void operator()(int64_t /*row*/, int64_t index) const {
        const T* sources[arity];
        RONDO_UNROLL
        for (int i = 0; i < arity; ++i) sources[i] = static_cast<const T*>(tensors.sources[i]);
        T* dst = static_cast<T*>(tensors.dst);
        const auto advance = [&](int axis, int64_t position) {
            dst += position * problem.dst_strides[axis];
            RONDO_UNROLL
            for (int i = 0; i < arity; ++i) sources[i] += position * problem.source_strides[i][axis];
        };
        int64_t rest = problem.axes == 1 ? 0 : index / packs_per_row;
        const int64_t column = (index - rest * packs_per_row) * kPack;
        advance(0, column);
        for (int axis = 1; axis < problem.axes; ++axis) {
            const int64_t outer = axis + 1 == problem.axes ? 0 : rest / problem.extents[axis];
            advance(axis, rest - outer * problem.extents[axis]);
            rest = outer;
        }

        const int64_t count = problem.extents[0] - column;
        Words<T> inputs[arity];
        RONDO_UNROLL
        for (int i = 0; i < arity; ++i)
            inputs[i] = read_pack(sources[i], problem.source_strides[i][0], count);
        write_pack(Words<T>::rounding(apply(inputs, std::make_index_sequence<arity>{}).value), dst,
                   problem.dst_strides[0], count);
    }

private:
    template <size_t... source>
    RONDO_INLINE Pack<Real> apply(const Words<T> (&inputs)[arity], std::index_sequence<source...>) const {
        Pack<Real> result{};
        with_function(problem.mode, [&]<class F>(F) {
            if constexpr (F::kArity == arity) {
                RONDO_UNROLL
                for (int i = 0; i < kPack; ++i)
                    result.value[i] = F::template of<Math, Real>(inputs[source].template widened<Real>(i)...);
            }
        });
        return result;
    }
};

template <class LeastReal, int arity = 1, class Platform>
void run_packs(const Platform& platform, const Problem& problem, const Tensors& tensors) {
    if constexpr (arity < kMostSources) {
        if (problem.arity > arity) return run_packs<LeastReal, arity + 1>(platform, problem, tensors);
    }
    const int64_t packs_per_row = ceil_div(problem.extents[0], kPack);
    with_float_type<Platform>(problem.dtype.enumv(), [&]<class T>(std::type_identity<T>) {
        using Kernel = PackKernel<typename Platform::template Math<T>, T, RealFor<T, LeastReal>, arity>;
        platform.for_each(1, problem.elements / problem.extents[0] * packs_per_row,
                          Kernel{problem, tensors, packs_per_row});
    });
}

/// Computes in `LeastReal`, or in double for Float64.
template <class LeastReal, class Platform>
std::unique_ptr<Algorithm<Problem, Tensors>> make_pack_loop(const char* name, Platform platform,
                                                            double bytes_per_microsecond) {
    return make_algorithm<Problem, Tensors>(name, [=](const Problem& problem, size_t /*workspace_limit*/) {
        const auto bytes = static_cast<double>(problem.dtype.size(problem.elements * (problem.arity + 1)));
        return propose_to<Tensors>(
            [=](const Tensors& tensors, std::byte*) { run_packs<LeastReal>(platform, problem, tensors); },
            bytes / bytes_per_microsecond);
    });
}

}  // namespace rondo::elemwise
