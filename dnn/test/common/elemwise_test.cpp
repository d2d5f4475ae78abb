#include <cmath>
#include <numbers>

#include "common/layer_checker.h"

namespace rondo::test {
namespace {

using Mode = Elemwise::Mode;

const DType kFloat32 = dtype::Float32();

/// Each mode's value at (x, y, z, w) = (0.75, -2, 3, 0.5), written without the library's functions.
std::map<Mode, double> values_at_one_point() {
    const double x = 0.75;
    const auto sigmoid = [](double value) { return (1 + std::tanh(value / 2)) / 2; };
    const auto silu = [&](double value) { return value * sigmoid(value); };
    const auto gelu = [](double value) { return value * (1 + std::erf(value / std::numbers::sqrt2)) / 2; };
    const auto slope = [&](auto function) { return (function(x + 1e-5) - function(x - 1e-5)) / 2e-5; };
    return {{Mode::RELU, x},
            {Mode::ABS, x},
            {Mode::EXP, std::exp(x)},
            {Mode::LOG, std::log(x)},
            {Mode::NEGATE, -x},
            {Mode::SIGMOID, sigmoid(x)},
            {Mode::TANH, std::tanh(x)},
            {Mode::SILU, silu(x)},
            {Mode::GELU, gelu(x)},
            {Mode::ADD, -1.25},
            {Mode::SUB, 2.75},
            {Mode::MUL, -1.5},
            {Mode::TRUE_DIV, -0.375},
            {Mode::MAX, x},
            {Mode::MIN, -2},
            {Mode::SWITCH_GT0, -2},
            {Mode::SIGMOID_GRAD, -0.375},
            {Mode::TANH_GRAD, -0.875},
            {Mode::SILU_GRAD, -2 * slope(silu)},
            {Mode::GELU_GRAD, -2 * slope(gelu)},
            {Mode::FUSE_ADD_RELU, 0},
            {Mode::FUSE_ADD_SIGMOID, sigmoid(-1.25)},
            {Mode::FUSE_ADD_TANH, std::tanh(-1.25)},
            {Mode::FUSE_MUL_ADD3, 1.5},
            {Mode::FUSE_MUL_ADD4, 0}};
}

/// Any order of axes in memory, with gaps and reversals.
TensorLayout scattered(const TensorShape& shape, DType dtype, Random& random) {
    TensorLayout layout(shape, dtype);
    if (one_in(2, random)) return layout;
    const size_t first = random() % shape.ndim;
    ptrdiff_t step = one_in(4, random) ? 2 : 1;
    for (size_t count = 0; count < shape.ndim; ++count) {
        const size_t axis = (first + shape.ndim - count) % shape.ndim;
        layout.stride[axis] = one_in(5, random) ? -step : step;
        step = step * static_cast<ptrdiff_t>(shape[axis]) + static_cast<ptrdiff_t>(random() % 2);
    }
    return layout;
}

/// The values of a source as dst's elements see them.
std::vector<double> spread(const Argument& source, const TensorShape& target) {
    const TensorLayout seen = TensorLayout(source.layout, kFloat32).broadcast(target);
    std::vector<double> values(target.total_nr_elems());
    for (size_t index = 0; index < values.size(); ++index) {
        size_t offset = 0;
        for (size_t axis = target.ndim, rest = index; axis-- > 0; rest /= target[axis])
            offset += rest % target[axis] * seen.stride[axis];
        values[index] = source.values[offset];
    }
    return values;
}

TEST_P(EveryBackend, ElemwiseModesFollowTheirDefinitions) {
    const double point[] = {0.75, -2, 3, 0.5};
    LayerChecker checker(*m_handle);
    for (const auto& [mode, value] : values_at_one_point()) {
        const auto& trait = Elemwise::ModeTrait::from_mode(mode);
        NamedArguments arguments{{"dst", {{{1}, dtype::Float64()}}}};
        for (size_t i = 0; i < trait.arity; ++i)
            arguments[std::to_string(i)] = Argument::of({{1}, dtype::Float64(), {point[i]}});
        EXPECT_NEAR(checker.run(elemwise_call(mode), arguments).at("dst").values[0], value, 1e-9)
            << trait.name;
    }
}

TEST_P(EveryBackend, ElemwiseBroadcastsAnyStridesAndWorksInPlace) {
    LayerChecker checker(*m_handle);
    for (const auto& [mode, unused] : values_at_one_point()) {
        for (int draw = 0; draw < 12 && !HasFailure(); ++draw) {
            const DType dtype = kFloatTypes[draw % 4];
            const TensorShape full{1 + m_random() % 3, 1 + m_random() % 4, 1 + m_random() % 5,
                                   1 + m_random() % 40};
            NamedArguments arguments;
            TensorShapeArray shapes;
            for (size_t i = 0; i < Elemwise::ModeTrait::from_mode(mode).arity; ++i) {
                TensorShape shape(
                    std::span(full.shape, full.ndim).last(one_in(3, m_random) ? 1 + m_random() % 4 : 4));
                for (size_t axis = 0; axis < shape.ndim; ++axis)
                    shape[axis] = one_in(5, m_random) ? 1 : shape[axis];
                HostTensor source = HostTensor::uniform(shape, dtype, 4, m_random);
                if (mode == Mode::LOG || mode == Mode::TRUE_DIV) {
                    for (double& value : source.values) value = std::max(std::abs(value), 0.125);
                }
                arguments[std::to_string(i)] = {scattered(shape, dtype, m_random), source.values,
                                                m_random() % 2};
                shapes.push_back(shape);
            }
            TensorShape shape;
            Elemwise::deduce_shape(shapes, shape);
            NamedArguments flat{{"dst", {{{shape.total_nr_elems()}, dtype}}}};
            for (const auto& [name, source] : arguments)
                flat[name] = {flat["dst"].layout, spread(source, shape)};
            const bool in_place = shapes[0].eq_shape(shape) && one_in(3, m_random);
            arguments["dst"] = in_place ? Argument{.layout = arguments["0"].layout, .replaces = "0"}
                                        : Argument{scattered(shape, dtype, m_random)};
            SCOPED_TRACE(Elemwise::ModeTrait::from_mode(mode).name);
            checker.check(elemwise_call(mode), arguments, reference_results(elemwise_call(mode), flat),
                          accuracy_bound(dtype));
        }
    }
}

TEST_P(EveryBackend, ElemwiseActivationsHoldInTheirTails) {
    for (const DType dtype : kFloatTypes) {
        for (const Mode mode : {Mode::RELU, Mode::SIGMOID, Mode::TANH, Mode::SILU, Mode::GELU}) {
            const HostTensor x({10}, dtype, {-6e4, -100, -9, -3.5, -1e-2, 0, 2.5, 9, 6e4, NAN});
            const NamedArguments arguments{{"0", Argument::of(x)}, {"dst", {x.layout()}}};
            const std::vector<double> expected =
                reference_results(elemwise_call(mode), arguments).at("dst").values;
            const std::vector<double> actual =
                LayerChecker(*m_handle).run(elemwise_call(mode), arguments).at("dst").values;
            for (size_t i = 0; i + 1 < actual.size(); ++i)
                EXPECT_NEAR(actual[i], expected[i], accuracy_bound(dtype) * (std::abs(expected[i]) + 0.02))
                    << x.values[i];
            EXPECT_TRUE(std::isnan(actual.back()));
        }
    }
}

TEST_P(EveryBackend, ElemwiseRefusesWhatItCannotHonour) {
    LayerChecker checker(*m_handle);
    const Argument matrix = Argument::of({{3, 3}, kFloat32, {1}});
    const Argument dst{matrix.layout};
    const CallMaker add = elemwise_call(Mode::ADD);
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"dst", dst}},
                                {"Elemwise: src: expected 2 tensors for ADD, got 1"}));
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"1", {{{2}, kFloat32}}}, {"dst", dst}},
                                {"src[1]", "[3, 3], got [2]"}));
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"1", {{{3}, dtype::Float16()}}}, {"dst", dst}},
                                {"src[1]: expected Float32, got Float16"}));
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"1", matrix}, {"dst", {{{3}, kFloat32}}}},
                                {"dst: expected shape [3, 3]"}));
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"1", matrix}, {"dst", {{{3, 3}, {0, 1}, kFloat32}}}},
                                {"dst", "its own place"}));
    const Argument transposed{.layout = matrix.layout.dimshuffle({1, 0}), .replaces = "0"};
    EXPECT_TRUE(checker.refuses(add, {{"0", matrix}, {"1", matrix}, {"dst", transposed}}, {"overlaps"}));
    EXPECT_TRUE(checker.refuses(elemwise_call(Mode{2}), {{"0", matrix}, {"dst", dst}}, {"mode", "got 2"}));
    const TensorND endless(nullptr, {{3, 3}, {PTRDIFF_MAX, 1}, kFloat32}), plain(nullptr, matrix.layout);
    EXPECT_TRUE(refuses([&] { add(*m_handle).algorithms({{"0", endless}, {"1", plain}, {"dst", plain}}); },
                        {"overflows"}));
}

TEST(Params, OfTheLayersKeepMegDnnsNumbersAndSurviveARoundTrip) {
    EXPECT_EQ(param::LayerNorm{}, (param::LayerNorm{true, 1e-5F, 1, 1}));
    EXPECT_EQ(static_cast<int>(Mode::FUSE_MUL_ADD4), 36);
    const param::Elemwise gelu{Mode::GELU};
    const param::ResidualMatrixMul block{
        .transposeB = true, .unary = param::ResidualMatrixMul::Unary::SILU, .beta = 0.1};
    EXPECT_EQ(param::deserialize<param::Elemwise>(param::serialize(gelu)), gelu);
    EXPECT_EQ(param::deserialize<param::ResidualMatrixMul>(param::serialize(block)), block);
    EXPECT_TRUE(refuses([] { param::serialize(param::Elemwise{Mode{2}}); }, {"mode holds 2"}));
}

}  // namespace
}  // namespace rondo::test
