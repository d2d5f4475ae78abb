#include "common/checker.h"
#include "common/layer_norm_cases.h"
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
