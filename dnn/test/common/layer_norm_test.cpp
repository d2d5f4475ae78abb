#include <cmath>

#include "common/checker.h"
#include "common/layer_norm_cases.h"

namespace rondo::test {
namespace {

const DType kFloat32 = dtype::Float32();

void expect_dst(Handle& handle, const NormCase& norm, const std::vector<double>& pattern, double tolerance) {
    LayerChecker(handle).inspect(norm.forward(), norm.arguments, [&](const NamedValues& results) {
        const std::vector<double>& values = results.at("dst").values;
        for (size_t i = 0; i < values.size(); ++i)
            ASSERT_NEAR(values[i], pattern[i % pattern.size()], tolerance) << i;
    });
}

TEST_P(EveryBackend, LayerNormMatchesTheReferenceOnDrawnProblems) {
    LayerChecker checker(*m_handle);
    for (int draw = 0; draw < 240 && !HasFailure(); ++draw) {
        const size_t width = 1 + m_random() % (size_t{2} << draw % 11);
        const TensorShape shape{1 + m_random() % 5, 1 + m_random() % 7, width};
        const size_t axes = one_in(4, m_random) ? 2 + m_random() % 2 : 1;
        NormCase::drawn(shape, kFloatTypes[draw % 4], m_random, axes).check(checker, m_random);
    }
}

TEST_P(EveryBackend, LayerNormTakesManyRowsAndWideRows) {
    LayerChecker checker(*m_handle);
    NormCase::plain({65536, 8}, dtype::Float16(), m_random).check(checker, m_random);
    NormCase::plain({300001}, kFloat32, m_random).check(checker, m_random);
}

TEST_P(EveryBackend, LayerNormSurvivesALargeMeanWithASmallSpread) {
    expect_dst(*m_handle, NormCase({{4}, kFloat32, {40000, 40001, 40002, 40003}}),
               {-1.341635, -0.447212, 0.447212, 1.341635}, 2e-6);
    // No float32 holds these means.
    for (const size_t width : {7, 1001, 5000, 70001}) {
        HostTensor data = HostTensor::uniform({3, width}, kFloat32, 1, m_random);
        for (double& value : data.values) value += 1e6;
        const NormCase norm({data.shape, kFloat32, data.values});
        LayerChecker(*m_handle).check(norm.forward(), norm.arguments,
                                      reference_results(norm.forward(), norm.arguments),
                                      accuracy_bound(kFloat32));
    }
}

TEST_P(EveryBackend, LayerNormOfAConstantRowIsTheBias) {
    for (const DType dtype : kFloatTypes) {
        for (const size_t width : {1, 256, 1001}) {
            NormCase norm({{2, width}, dtype, {1234}});
            norm.arguments["bias"] = Argument::of(HostTensor::uniform({width}, dtype, 1, m_random));
            expect_dst(*m_handle, norm, norm.arguments["bias"].values, width == 1001 ? 1e-7 : 0);
        }
    }
}

TEST_P(EveryBackend, RmsNormSumsSquaresBeyondFloat16) {
    std::vector<double> halves(1024, 10000);
    for (size_t i = 1; i < halves.size(); i += 2) halves[i] = -10000;
    NormCase norm({{1, 1024}, dtype::Float16(), halves}, 1, param::LayerNormMode::RMS);
    norm.arguments["residual"] = norm.arguments["data"];
    expect_dst(*m_handle, norm, {1, -1}, 0);
}

TEST_P(EveryBackend, LayerNormTakesAnAbsentWeightAsOneAndAnAbsentBiasAsZero) {
    LayerChecker checker(*m_handle);
    for (const auto& [absent, given, neutral] :
         {std::tuple{"weight", "bias", 1.0}, {"bias", "weight", 0.0}}) {
        NormCase norm(HostTensor::uniform({2, 2, 2, 2}, kFloat32, 1, m_random), 3);
        norm.arguments[given] = Argument::of(HostTensor::uniform({2, 2, 2}, kFloat32, 1, m_random));
        const NamedValues without = checker.run(norm.forward(), norm.arguments);
        norm.arguments[absent] = Argument::of({{2, 2, 2}, kFloat32, {neutral}});
        EXPECT_EQ(checker.run(norm.forward(), norm.arguments).at("dst").values, without.at("dst").values);
    }
}

TEST_P(EveryBackend, LayerNormKeepsANanInItsRow) {
    LayerChecker checker(*m_handle);
    NormCase norm = NormCase::plain({5, 33}, dtype::BFloat16(), m_random);
    const NamedValues clean = checker.run(norm.forward(), norm.arguments);
    NamedArguments gradients = norm.backward_arguments(clean, m_random);
    const HostTensor clean_ddata = checker.run(norm.backward(), gradients).at("ddata");
    for (const size_t index : {66, 98})
        norm.arguments["data"].values[index] = gradients["diff"].values[index] = NAN;
    for (const auto& [before, after] :
         {std::pair{clean.at("dst"), checker.run(norm.forward(), norm.arguments).at("dst")},
          {clean_ddata, checker.run(norm.backward(), gradients).at("ddata")}}) {
        for (size_t i = 0; i < before.values.size(); ++i)
            EXPECT_TRUE(i / 33 == 2 ? std::isnan(after.values[i]) : after.values[i] == before.values[i]) << i;
    }
}

TEST_P(EveryBackend, LayerNormBackwardRepeatsItsBitsAndMaySkipDdata) {
    LayerChecker checker(*m_handle);
    const NormCase norm = NormCase::plain({3000, 70}, kFloat32, m_random);
    NamedArguments gradients = norm.backward_arguments(checker.run(norm.forward(), norm.arguments), m_random);
    const NamedValues first = checker.run(norm.backward(), gradients);
    for (int repeat = 0; repeat < 3; ++repeat) {
        for (const auto& [name, again] : checker.run(norm.backward(), gradients))
            EXPECT_TRUE(again.values == first.at(name).values) << name;
    }
    gradients.erase("ddata");
    checker.check(norm.backward(), gradients, reference_results(norm.backward(), gradients),
                  accuracy_bound(kFloat32));
}

TEST_P(EveryBackend, LayerNormOfNoRowsHasZeroGradients) {
    LayerChecker checker(*m_handle);
    const NormCase norm = NormCase::plain({0, 5}, kFloat32, m_random);
    const NamedValues gradients = checker.run(
        norm.backward(), norm.backward_arguments(checker.run(norm.forward(), norm.arguments), m_random));
    EXPECT_EQ(gradients.at("dweight").values, std::vector<double>(5, 0));
    EXPECT_EQ(gradients.at("dbias").values, std::vector<double>(5, 0));
}

TEST_P(EveryBackend, LayerNormRefusesWhatItCannotHonour) {
    LayerChecker checker(*m_handle);
    const NormCase good = NormCase::plain({3, 4}, dtype::Float16(), m_random);
    const auto with_param = [&](param::LayerNorm param, std::initializer_list<std::string> parts) {
        return checker.refuses(layer_norm_call(param), good.arguments, parts);
    };
    EXPECT_TRUE(with_param({.normalized_size = 5}, {"LayerNorm: normalized_size: expected 4", "got 5"}));
    EXPECT_TRUE(with_param({.normalized_dim = 3}, {"normalized_dim", "got 3"}));
    EXPECT_TRUE(with_param({.eps = -1, .normalized_size = 4}, {"eps", "got -1"}));
    EXPECT_TRUE(with_param({.affine = false, .normalized_size = 4}, {"weight", "affine is false"}));
    EXPECT_TRUE(with_param({.normalized_size = 4, .mode = param::LayerNormMode::RMS}, {"mean", "RMS"}));
    const auto with = [&](const char* name, const Argument& argument,
                          std::initializer_list<std::string> parts) {
        NamedArguments arguments = good.arguments;
        arguments[name] = argument;
        return checker.refuses(good.forward(), arguments, parts);
    };
    EXPECT_TRUE(with("bias", {{{5}, dtype::Float16()}}, {"bias: expected shape [4], got [5]"}));
    EXPECT_TRUE(
        with("weight", {{{4}, dtype::BFloat16()}}, {"weight: expected Float16 or Float32, got BFloat16"}));
    EXPECT_TRUE(with("rstd", {{{3}, dtype::Float16()}}, {"rstd: expected Float32, got Float16"}));
    EXPECT_TRUE(with("dst", {{{3, 4}, {5, 1}, dtype::Float16()}}, {"dst: expected a contiguous"}));
    EXPECT_TRUE(with("data", {{{3, 4}, dtype::Int32()}}, {"data", "float", "Int32"}));
    EXPECT_TRUE(with("sum", {{{3, 4}, dtype::Float16()}}, {"sum", "no residual"}));
    EXPECT_TRUE(with("rstd", {.layout = {{3}, kFloat32}, .replaces = "mean"}, {"overlaps"}));

    NamedArguments gradients = good.backward_arguments(checker.run(good.forward(), good.arguments), m_random);
    gradients["ddata"].replaces = "data";
    EXPECT_TRUE(checker.refuses(good.backward(), gradients, {"LayerNormBackward", "overlaps"}));
    gradients.erase("mean");
    EXPECT_TRUE(checker.refuses(good.backward(), gradients,
                                {"LayerNormBackward: mean: expected shape [3], got absent"}));
}

TEST_P(EveryBackend, LayerNormDeducesItsOutputs) {
    const TensorLayout data({2, 3, 4}, dtype::BFloat16());
    const TensorLayout weight({3, 4}, kFloat32);
    TensorLayout dst, mean, rstd, ddata, dweight, dbias;
    const auto forward = m_handle->create_operator<LayerNorm>();
    const auto backward = m_handle->create_operator<LayerNormBackward>();
    forward->param() = backward->param() = {.normalized_dim = 2, .normalized_size = 12};
    forward->deduce_layout(data, weight, {}, dst, mean, rstd);
    backward->deduce_layout(data, data, weight, mean, rstd, ddata, dweight, dbias);
    EXPECT_TRUE(dst.eq_layout(data) && ddata.eq_layout(data));
    EXPECT_TRUE(mean.eq_layout({{2}, kFloat32}) && rstd.eq_layout(mean));
    EXPECT_TRUE(dweight.eq_layout(weight) && dbias.eq_layout(weight));
}

}  // namespace
}  // namespace rondo::test
