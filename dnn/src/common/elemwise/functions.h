// What each Elemwise mode computes. ResidualMatrixMul's epilogue applies the same functions.
#pragma once

#include "common/cells/activation.h"

// MODE(name, arity, commutable, value in terms of the sources x, y, z and w)
// clang-format off
#define RONDO_ELEMWISE_MODES(MODE)                                    \
    MODE(RELU,             1, false, sloped_relu(x).value)            \
    MODE(ABS,              1, false, std::fabs(x))                    \
    MODE(EXP,              1, false, std::exp(x))                     \
    MODE(LOG,              1, false, std::log(x))                     \
    MODE(NEGATE,           1, false, -x)                              \
    MODE(SIGMOID,          1, false, Math::sigmoid(x))                \
    MODE(TANH,             1, false, Math::tanh(x))                   \
    MODE(SILU,             1, false, sloped_silu<Math>(x).value)      \
    MODE(GELU,             1, false, sloped_gelu<Math>(x).value)      \
    MODE(ADD,              2, true,  x + y)                           \
    MODE(SUB,              2, false, x - y)                           \
    MODE(MUL,              2, true,  x * y)                           \
    MODE(TRUE_DIV,         2, false, x / y)                           \
    MODE(MAX,              2, true,  x > y || std::isnan(x) ? x : y)  \
    MODE(MIN,              2, true,  x < y || std::isnan(x) ? x : y)  \
    MODE(SWITCH_GT0,       2, false, x > 0 ? y : 0)                   \
    MODE(SIGMOID_GRAD,     2, false, x * (1 - x) * y)                 \
    MODE(TANH_GRAD,        2, false, (1 - x * x) * y)                 \
    MODE(SILU_GRAD,        2, false, sloped_silu<Math>(x).slope * y)  \
    MODE(GELU_GRAD,        2, false, sloped_gelu<Math>(x).slope * y)  \
    MODE(FUSE_ADD_RELU,    2, true,  sloped_relu(x + y).value)        \
    MODE(FUSE_ADD_SIGMOID, 2, true,  Math::sigmoid(x + y))            \
    MODE(FUSE_ADD_TANH,    2, true,  Math::tanh(x + y))               \
    MODE(FUSE_MUL_ADD3,    3, false, x * y + z)                       \
    MODE(FUSE_MUL_ADD4,    4, false, x * y + z * w)
// clang-format on

namespace rondo::elemwise {

using Mode = param::ElemwiseMode;
constexpr int kMostSources = 4;

template <Mode mode>
struct Function;

#define RONDO_DEFINE_FUNCTION(name, arity, commutable, value)                                           \
    template <>                                                                                         \
    struct Function<Mode::name> {                                                                       \
        static constexpr int kArity = arity;                                                            \
        template <class Math, class Real>                                                               \
        RONDO_INLINE static Real of(Real x, [[maybe_unused]] Real y = {}, [[maybe_unused]] Real z = {}, \
                                    [[maybe_unused]] Real w = {}) {                                     \
            return value;                                                                               \
        }                                                                                               \
    };
RONDO_ELEMWISE_MODES(RONDO_DEFINE_FUNCTION)
#undef RONDO_DEFINE_FUNCTION

/// Calls `action(Function<mode>{})`. Put the loop over elements inside it, so that the choice is made once.
RONDO_HOST_OR_DEVICE_CALLER
template <class Action>
RONDO_INLINE void with_function(Mode mode, Action action) {
#define RONDO_CALL_FUNCTION(name, ...) \
    case Mode::name: return action(Function<Mode::name>{});
    switch (mode) { RONDO_ELEMWISE_MODES(RONDO_CALL_FUNCTION) }
#undef RONDO_CALL_FUNCTION
}

}  // namespace rondo::elemwise
