#include <cmath>

#include "common/checker.h"
#include "common/matrix_mul_cases.h"

namespace rondo::test {
namespace {

using Unary = param::ResidualMatrixMul::Unary;

const DType kFloat32 = dtype::Float32();
const DType kBFloat16 = dtype::BFloat16();

TEST_P(EveryBackend, MatrixMulTakesTransposesStridesAndAWiderResult) {
    LayerChecker checker(*m_handle);
    for (int draw = 0; draw < 64 && !HasFailure(); ++draw) {
        const DType dtype = kFloatTypes[draw % 4];
        const param::MatrixMul param{
            one_in(2, m_random), one_in(2, m_random),
            dtype.size() == 2 && draw % 8 < 4 ? param::ComputeMode::FLOAT32 : param::ComputeMode::DEFAULT};
        const auto extent = [&] { return one_in(6, m_random) ? 1 : 1 + m_random() % 70; };
        ProductCase product(extent(), extent(), extent(), dtype, m_random,
                            {param.transposeA, param.transposeB}, 1 + m_random() % 8);
        DType& result = product.arguments["dst"].layout.dtype;
        if (one_in(3, m_random)) result = statistics_dtype(dtype);
        checker.check(matrix_mul_call(param), product.arguments, product.expected(), accuracy_bound(result));
    }
}

TEST_P(EveryBackend, ResidualMatrixMulFollowsItsFormulaOnDrawnProblems) {
    LayerChecker checker(*m_handle);
    for (int draw = 0; draw < 160 && !HasFailure(); ++draw) {
        const auto extent = [&] { return one_in(8, m_random) ? 1 : 1 + m_random() % 90; };
        ProductCase::drawn(extent(), extent(), extent(), kFloatTypes[draw % 4], m_random,
                           one_in(3, m_random) ? 1 : 8)
            .check(checker);
    }
}

TEST_P(EveryBackend, ResidualMatrixMulActivatesTheWholeOfALongSum) {
    LayerChecker checker(*m_handle);
    for (const DType dtype : kFloatTypes)
        ProductCase(8, 16, 16384, dtype, m_random, {.activation = Unary::GELU}).check(checker);
}

TEST_P(EveryBackend, ResidualMatrixMulRoundsOnce) {
    // The product is 257, which BFloat16 would round to 256.
    const NamedArguments arguments{{"A", Argument::of({{1, 2}, kBFloat16, {256, 1}})},
                                   {"B", Argument::of({{2, 8}, kBFloat16, {1}})},
                                   {"residual1", Argument::of({{1, 8}, kBFloat16, {-256}})},
                                   {"dst", {{{1, 8}, kBFloat16}}}};
    LayerChecker(*m_handle).check(residual_matrix_mul_call({}), arguments,
                                  {{"dst", {{1, 8}, kBFloat16, {1}}}}, 0);
}

TEST_P(EveryBackend, ResidualMatrixMulRepeatsAResidualRow) {
    ProductCase product(5, 16, 8, kBFloat16, m_random);
    std::vector<double> rows = HostTensor::uniform({5, 16}, kBFloat16, 1, m_random).values;
    for (size_t i = 16; i < rows.size(); ++i) rows[i] = rows[i - 16];
    product.arguments["residual2"] = {{{5, 16}, {0, 1}, kBFloat16}, rows};
    LayerChecker checker(*m_handle);
    product.check(checker);
}

TEST_P(EveryBackend, ProductsOfNoTermsAreZero) {
    LayerChecker checker(*m_handle);
    const ProductCase empty(3, 5, 0, kFloat32, m_random);
    checker.check(matrix_mul_call({}), empty.arguments, empty.expected(), 0);
    ProductCase(3, 5, 0, kBFloat16, m_random, {.activation = Unary::SIGMOID}).check(checker);
    EXPECT_TRUE(checker.run(matrix_mul_call({}), ProductCase(0, 5, 4, kFloat32, m_random).arguments)
                    .at("dst")
                    .values.empty());
}

TEST_P(EveryBackend, MatrixMulKeepsANanInItsRow) {
    LayerChecker checker(*m_handle);
    for (const Unary activation : {Unary::IDENTITY, Unary::RELU}) {
        ProductCase product(4, 33, 33, kBFloat16, m_random, {.activation = activation}, 8);
        const std::vector<double> clean = checker.run(product.call(), product.arguments).at("dst").values;
        product.arguments["A"].values[66] = NAN;
        const std::vector<double> values = checker.run(product.call(), product.arguments).at("dst").values;
        for (size_t i = 0; i < values.size(); ++i)
            EXPECT_TRUE(i / 33 == 2 ? std::isnan(values[i]) : values[i] == clean[i]) << i;
    }
}

TEST_P(EveryBackend, ResidualMatrixMulStaysWithinAWorkspaceLimit) {
    for (const bool transposed : {false, true}) {
        ProductCase product(301, 40, 24, kFloat32, m_random,
                            {.transposeA = transposed, .activation = Unary::TANH});
        product.arguments["residual1"] = Argument::of(HostTensor::uniform({301, 40}, kFloat32, 1, m_random));
        const size_t wanted =
            product.call()(*m_handle).workspace_size(PlacedArguments(*m_handle, product.arguments).views);
        const NamedValues results = LayerChecker(*m_handle).run(product.call(), product.arguments,
                                                                {.workspace_limit = wanted * 2 / 3});
        EXPECT_LE(error_of(results.at("dst"), product.expected().at("dst")), accuracy_bound(kFloat32));
    }
}

TEST_P(EveryBackend, MatrixMulRefusesWhatItCannotHonour) {
    LayerChecker checker(*m_handle);
    const ProductCase good(4, 4, 4, kBFloat16, m_random);
    const auto with = [&](const CallMaker& call, const char* name, const Argument& argument,
                          std::initializer_list<std::string> parts) {
        NamedArguments arguments = good.arguments;
        arguments[name] = argument;
        return checker.refuses(call, arguments, parts);
    };
    const CallMaker plain = matrix_mul_call({});
    EXPECT_TRUE(with(plain, "B", {{{5, 4}, kBFloat16}}, {"MatrixMul: B: expected 4 rows", "[5, 4]"}));
    EXPECT_TRUE(with(plain, "B", {{{4, 4}, kFloat32}}, {"B: expected BFloat16, got Float32"}));
    EXPECT_TRUE(with(plain, "A", {{{4, 4}, {1, 4}, kBFloat16}}, {"A: expected an inner stride of 1"}));
    EXPECT_TRUE(with(plain, "A", {{{16}, kBFloat16}}, {"A: expected a matrix"}));
    EXPECT_TRUE(with(plain, "dst", {{{4, 4}, dtype::Float16()}}, {"C: expected BFloat16 or Float32"}));
    EXPECT_TRUE(with(plain, "dst", {.layout = {{4, 4}, kBFloat16}, .replaces = "A"}, {"overlaps"}));
    EXPECT_TRUE(
        with(good.call(), "bias", {{{4, 4}, kBFloat16}}, {"ResidualMatrixMul: bias: expected shape [1, 4]"}));
    EXPECT_TRUE(with(good.call(), "residual2", {{{4, 3}, kBFloat16}}, {"residual2: expected shape [4, 4]"}));
    EXPECT_TRUE(with(good.call(), "alpha", {{{1}, kBFloat16}}, {"alpha: expected Float32"}));
    EXPECT_TRUE(with(good.call(), "pre_activation", {.layout = {{4, 4}, kBFloat16}, .replaces = "dst"},
                     {"overlaps"}));
    EXPECT_TRUE(checker.refuses(matrix_mul_call({.compute_mode = param::ComputeMode::TF32}), good.arguments,
                                {"compute_mode", "BFloat16"}));
    EXPECT_TRUE(checker.refuses(matrix_mul_call({.format = param::MatrixMul::Format{1}}), good.arguments,
                                {"format", "got 1"}));
    EXPECT_TRUE(
        checker.refuses(residual_matrix_mul_call({.unary = Unary{6}}), good.arguments, {"unary", "got 6"}));
}

TEST_P(EveryBackend, MatrixMulDeducesItsOutputs) {
    const TensorLayout a({7, 3}, kBFloat16);
    const TensorLayout b({5, 7}, kBFloat16);
    const auto plain = m_handle->create_operator<MatrixMul>();
    plain->param() = {true, true};
    TensorLayout c, pre_activation;
    c.dtype = kFloat32;
    plain->deduce_layout(a, b, c);
    EXPECT_TRUE(c.eq_layout({{3, 5}, kFloat32}));
    const auto block = m_handle->create_operator<ResidualMatrixMul>();
    block->param() = {true, true};
    block->deduce_layout(a, b, {}, {}, {}, c, pre_activation);
    EXPECT_TRUE(c.eq_layout({{3, 5}, kBFloat16}) && pre_activation.eq_layout(c));
}

}  // namespace
}  // namespace rondo::test
