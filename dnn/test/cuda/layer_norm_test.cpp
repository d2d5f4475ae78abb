#include <cmath>

#include "common/checker.h"
#include "common/layer_norm_cases.h"
#include "cuda/hopper_test.h"
#include "harness/cuda_check.h"

namespace rondo::test {
namespace {

TEST_F(Cuda, LayerNormTakesEveryKindOfTeam) {
    LayerChecker checker(*m_handle);
    int draw = 0;
    // Enough rows that teams go round their queues.
    for (const TensorShape& shape : {TensorShape{200000, 3},
                                     {40001, 64},
                                     {9001, 250},
                                     {2500, 1001},
                                     {1500, 1536},
                                     {420, 5003},
                                     {150, 16392},
                                     {61, 40001},
                                     {40, 65536},
                                     {9, 200003}})
        NormCase::drawn(shape, kFloatTypes[draw++ % 4], m_random).check(checker, m_random);
    EXPECT_GE(checker.runs("on_chip"), 12);
    EXPECT_EQ(checker.runs("split"), 20);
}

TEST_F(Cuda, LayerNormTakesWidthsRoundEachBoundary) {
    LayerChecker checker(*m_handle);
    for (size_t boundary = 256; boundary <= 131072 && !HasFailure(); boundary *= 2) {
        for (const size_t width : {boundary - 7, boundary - 1, boundary, boundary + 1, boundary + 8})
            NormCase::drawn({3, width}, kFloatTypes[m_random() % 4], m_random).check(checker, m_random);
    }
}

// Drawn cases mostly have a residual or unlike pointers, which the fastest kernels leave to the general ones.
TEST_F(Cuda, LayerNormTakesPlainRowsAtEveryOffset) {
    LayerChecker checker(*m_handle);
    for (const size_t width : {1, 5, 9, 23, 101, 1001, 4099, 20003}) {
        for (size_t shift = 0; shift < 8 && !HasFailure(); ++shift) {
            NormCase norm = NormCase::plain({19, width}, kFloatTypes[shift % 3], m_random);
            norm.param.eps = 0.25F;
            for (auto& [name, argument] : norm.arguments)
                argument.shift = name == "weight" || name == "bias" ? m_random() % 8 : shift;
            norm.check(checker, m_random);
        }
    }
}

void check_plain_and_drawn(Handle& handle, const TensorShape& shape, DType dtype, Random& random) {
    LayerChecker checker(handle);
    NormCase::plain(shape, dtype, random).check(checker, random);
    EXPECT_EQ(checker.runs("on_chip"), 2);
    NormCase::drawn(shape, dtype, random).check(checker, random);
}

TEST_F(Cuda, LayerNormSharesRowsBetweenSomeBlocks) {
    check_plain_and_drawn(*m_handle, {130, 30000}, dtype::BFloat16(), m_random);
}

TEST_F(Cuda, LayerNormSharesOddRowsBetweenManyBlocks) {
    check_plain_and_drawn(*m_handle, {41, 90001}, dtype::Float16(), m_random);
}

TEST_F(Cuda, LayerNormSharesRowsTooWideForACluster) {
    check_plain_and_drawn(*m_handle, {11, 300002}, dtype::Float32(), m_random);
}

TEST_F(Cuda, LayerNormSharesARowBetweenAllBlocks) {
    check_plain_and_drawn(*m_handle, {5, 700000}, dtype::BFloat16(), m_random);
}

TEST_F(Cuda, LayerNormRowsKeepTheirBitsBesideALargeMeanAndANan) {
    LayerChecker checker(*m_handle);
    for (const size_t width : {24, 1001, 5000, 40000, 300000}) {
        NormCase norm = NormCase::plain({4, width}, dtype::Float32(), m_random);
        const std::vector<double> clean = checker.run(norm.forward(), norm.arguments).at("dst").values;
        std::vector<double>& data = norm.arguments["data"].values;
        for (size_t column = 0; column < width; ++column)
            data[width + column] = static_cast<float>(data[width + column] + 1e6);
        checker.check(norm.forward(), norm.arguments, reference_results(norm.forward(), norm.arguments),
                      accuracy_bound(dtype::Float32()));
        data[3 * width - 1] = NAN;
        const std::vector<double> mixed = checker.run(norm.forward(), norm.arguments).at("dst").values;
        for (size_t column = 0; column < width; ++column) {
            ASSERT_EQ(mixed[column], clean[column]) << width;
            ASSERT_TRUE(std::isnan(mixed[2 * width + column])) << width;
            ASSERT_EQ(mixed[3 * width + column], clean[3 * width + column]) << width;
        }
    }
}

TEST_F(Cuda, LayerNormBackwardSurvivesTheLargestMeansOfSixteenBits) {
    LayerChecker checker(*m_handle);
    for (const DType dtype : {DType{dtype::Float16()}, DType{dtype::BFloat16()}}) {
        for (const size_t width : {64, 1001, 40000}) {
            // Two neighbouring values.
            std::vector<double> values(3 * width, 1024);
            for (double& value : values)
                value += one_in(8, m_random) ? (dtype == dtype::Float16() ? 1 : 8) : 0;
            NormCase norm = NormCase::plain({3, width}, dtype, m_random);
            norm.arguments["data"].values = values;
            norm.check(checker, m_random);
        }
    }
}

TEST_F(CudaOnHopper, LayerNormOfAWideRowNeedsNoWorkspace) {
    LayerChecker checker(*m_handle);
    const NormCase norm = NormCase::plain({33, 131073}, dtype::BFloat16(), m_random);
    EXPECT_LE(error_of(checker.run(norm.forward(), norm.arguments, {.workspace_limit = 0}).at("dst"),
                       reference_results(norm.forward(), norm.arguments).at("dst")),
              accuracy_bound(dtype::BFloat16()));
}

TEST_F(Cuda, LayerNormBackwardStaysWithinAWorkspaceLimit) {
    LayerChecker checker(*m_handle);
    const NormCase norm = NormCase::plain({700, 300}, dtype::Float32(), m_random);
    const NamedArguments gradients =
        norm.backward_arguments(checker.run(norm.forward(), norm.arguments), m_random);
    const NamedValues expected = reference_results(norm.backward(), gradients);
    for (const size_t limit : {0, 20000}) {
        for (const auto& [name, result] : checker.run(norm.backward(), gradients, {.workspace_limit = limit}))
            EXPECT_LE(error_of(result, expected.at(name)), accuracy_bound(dtype::Float32())) << name;
    }
}

TEST_F(Cuda, LayerNormReachesPastFourBillionElements) {
    constexpr size_t kRows = 1048577;
    constexpr size_t kWidth = 4096;
    const TensorLayout layout({kRows, kWidth}, dtype::Float16());
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total));
    if (free < layout.span().dist_byte() * 5 / 2) GTEST_SKIP() << "this takes 22 GB of GPU memory";
    Tensor x(*m_handle, layout);
    x.fill_uniform(2, m_random);
    const Tensor y(*m_handle, layout), mean(*m_handle, {{kRows}, dtype::Float32()}),
        rstd(*m_handle, mean.layout());
    const auto last_row = [&](const Tensor& tensor) {
        const TensorLayout& all = tensor.layout();
        std::vector<std::byte> bytes(all.dtype.size(all.stride[0]));
        check(cudaMemcpy(bytes.data(), tensor.workspace().raw_ptr + (kRows - 1) * bytes.size(), bytes.size(),
                         cudaMemcpyDeviceToHost));
        return HostTensor({static_cast<size_t>(all.stride[0])}, all.dtype, decode(bytes, all.dtype));
    };
    const auto run = [&](const CallMaker& make, const std::string& algorithm, const NamedTensors& tensors) {
        const LayerCall call = make(*m_handle);
        call.op->execution_policy() = {algorithm};
        const Tensor workspace = make_bytes(*m_handle, call.workspace_size(tensors));
        call.exec(tensors, workspace.workspace());
        m_handle->synchronize();
    };
    const NormCase alone(last_row(x));
    for (const std::string algorithm : {"on_chip", "split"}) {
        run(alone.forward(), algorithm,
            {{"data", x.view()}, {"dst", y.view()}, {"mean", mean.view()}, {"rstd", rstd.view()}});
        EXPECT_LE(error_of(last_row(y), reference_results(alone.forward(), alone.arguments).at("dst")),
                  accuracy_bound(layout.dtype));

        // With x as its own gradient, what comes back would cancel to nothing. A weight prevents that.
        const HostTensor weight = HostTensor::uniform({kWidth}, layout.dtype, 1, m_random);
        const Tensor placed_weight(*m_handle, weight);
        const NamedArguments row{
            {"data", alone.arguments.at("data")},   {"diff", alone.arguments.at("data")},
            {"weight", Argument::of(weight)},       {"mean", Argument::of(last_row(mean))},
            {"rstd", Argument::of(last_row(rstd))}, {"ddata", {weight.layout()}}};
        run(alone.backward(), algorithm,
            {{"data", x.view()},
             {"diff", x.view()},
             {"weight", placed_weight.view()},
             {"mean", mean.view()},
             {"rstd", rstd.view()},
             {"ddata", y.view()}});
        EXPECT_LE(error_of(last_row(y), reference_results(alone.backward(), row).at("ddata")),
                  accuracy_bound(layout.dtype));
    }
}

}  // namespace
}  // namespace rondo::test
