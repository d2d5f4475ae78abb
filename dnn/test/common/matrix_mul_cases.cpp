#include "common/matrix_mul_cases.h"

#include <cmath>
#include <numbers>

namespace rondo::test {
namespace {

using Unary = param::ResidualMatrixMul::Unary;
using Binary = param::ResidualMatrixMul::Binary;

double apply(Unary function, double x) {
    switch (function) {
        case Unary::RELU: return std::max(x, 0.0);
        case Unary::TANH: return std::tanh(x);
        case Unary::SIGMOID: return 1 / (1 + std::exp(-x));
        case Unary::GELU: return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
        case Unary::SILU: return x / (1 + std::exp(-x));
        default: return x;
    }
}

TensorLayout pitched(size_t rows, size_t columns, DType dtype, size_t multiple) {
    return {
        {rows, columns}, {static_cast<ptrdiff_t>((columns + multiple - 1) / multiple * multiple), 1}, dtype};
}

Argument filled(const TensorLayout& layout, double bound, Random& random) {
    return {layout, HostTensor::uniform(layout, layout.dtype, bound, random).values};
}

}  // namespace

ProductCase::ProductCase(size_t m, size_t n, size_t k, DType dtype, Random& random,
                         param::ResidualMatrixMul settings, size_t pitch_multiple)
    : param(settings) {
    const auto operand = [&](size_t rows, size_t columns, bool transposed, double bound) {
        if (transposed) std::swap(rows, columns);
        return filled(pitched(rows, columns, dtype, pitch_multiple), bound, random);
    };
    arguments["A"] = operand(m, k, param.transposeA, 3);
    arguments["B"] = operand(k, n, param.transposeB, 1 / std::sqrt(k));
    arguments["dst"] = {pitched(m, n, dtype, pitch_multiple)};
}

ProductCase ProductCase::drawn(size_t m, size_t n, size_t k, DType dtype, Random& random,
                               size_t pitch_multiple) {
    const auto unary = [&] { return static_cast<Unary>(random() % 6); };
    const auto binary = [&] { return static_cast<Binary>(random() % 2); };
    const bool tf32 = dtype == dtype::Float32() && one_in(3, random);
    ProductCase made(
        m, n, k, dtype, random,
        {one_in(2, random), one_in(2, random), tf32 ? param::ComputeMode::TF32 : param::ComputeMode::DEFAULT,
         unary(), binary(), binary(), unary(), one_in(2, random) ? 1 : 0.7, one_in(2, random) ? 1 : -1.3},
        pitch_multiple);
    NamedArguments& arguments = made.arguments;
    const TensorLayout result = arguments["dst"].layout;
    const DType real = statistics_dtype(dtype);
    if (!one_in(3, random))
        arguments["bias"] =
            filled({one_in(2, random) ? TensorShape{n} : TensorShape{1, n}, one_in(2, random) ? dtype : real},
                   1, random);
    for (const char* name : {"residual1", "residual2"}) {
        if (one_in(3, random)) continue;
        const bool replaced = one_in(4, random);
        arguments[name] = filled(replaced ? result : pitched(m, n, dtype, 2 * pitch_multiple), 1, random);
        if (replaced) arguments["dst"].replaces = name;
    }
    for (const char* name : {"alpha", "beta"}) {
        if (one_in(3, random)) arguments[name] = Argument::of({{1}, real, {name[0] == 'a' ? -1.1 : 0.6}});
    }
    if (one_in(3, random)) arguments["pre_activation"] = {pitched(m, n, dtype, 3 * pitch_multiple)};
    if (one_in(5, random)) {
        for (auto& [name, argument] : arguments) argument.shift = random() % 3;
    }
    return made;
}

NamedValues ProductCase::expected() const {
    const TensorLayout& result = arguments.at("dst").layout;
    const size_t m = result[0];
    const size_t n = result[1];
    const size_t k = arguments.at("A").layout[param.transposeA ? 0 : 1];
    const auto values_of = [&](const char* name) {
        return arguments.contains(name) ? arguments.at(name).values.data() : nullptr;
    };
    const auto factor = [&](const char* name) { return values_of(name) != nullptr ? *values_of(name) : 1; };
    const double* const a = values_of("A");
    const double* const b = values_of("B");
    const double* const bias = values_of("bias");
    const std::pair<const double*, Binary> steps[] = {{values_of("residual1"), param.binary1},
                                                      {values_of("residual2"), param.binary2}};
    const double alpha = param.alpha * factor("alpha");
    const double beta = param.beta * factor("beta");

    HostTensor dst(result, dtype::Float64(), {0});
    HostTensor pre_activation = dst;
    for (size_t index = 0; index < m * n; ++index) {
        const size_t row = index / n;
        const size_t column = index % n;
        double sum = 0;
        for (size_t i = 0; i < k; ++i)
            sum += a[param.transposeA ? i * m + row : row * k + i] *
                   b[param.transposeB ? column * k + i : i * n + column];
        pre_activation.values[index] = alpha * sum + (bias != nullptr ? bias[column] : 0);
        double value = apply(param.activation, pre_activation.values[index]);
        for (const auto& [residual, binary] : steps) {
            if (residual != nullptr)
                value =
                    binary == Binary::ADD ? value + beta * residual[index] : value * beta * residual[index];
        }
        dst.values[index] = apply(param.unary, value);
    }
    NamedValues results{{"dst", dst}};
    if (arguments.contains("pre_activation")) results["pre_activation"] = pre_activation;
    return results;
}

void ProductCase::check(LayerChecker& checker) const {
    checker.check(
        call(), arguments, expected(),
        accuracy_bound(arguments.at("dst").layout.dtype, param.compute_mode == param::ComputeMode::TF32));
}

}  // namespace rondo::test
