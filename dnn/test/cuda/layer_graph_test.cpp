#include "common/layer_norm_cases.h"
#include "common/matrix_mul_cases.h"
#include "harness/graph.h"

namespace rondo::test {
namespace {

/// Captures a fresh handle's first call, and expects its replay to give the bits of a plain call.
void expect_capturable(Handle& plain, const CallMaker& make, const NamedArguments& arguments) {
    const auto stream = make_stream();
    const auto handle = Handle::make_cuda(stream.get());
    const PlacedArguments placed(*handle, arguments);
    const Tensor workspace = make_bytes(*handle, make(plain).workspace_size(placed.views));
    const Graph graph(
        stream.get(), [&] { make(*handle).exec(placed.views, workspace.workspace()); },
        cudaStreamCaptureModeGlobal);
    graph.launch(stream.get());
    handle->synchronize();
    for (const auto& [name, expected] : LayerChecker(plain).run(make, arguments))
        EXPECT_TRUE(placed.tensors.at(name)->read().values == expected.values) << name;
}

TEST_F(Cuda, LayersCanBeCapturedAsTheirFirstCall) {
    for (const TensorShape& shape : {TensorShape{300, 200}, {20, 30000}, {2, 300000}}) {
        const NormCase norm = NormCase::plain(shape, dtype::BFloat16(), m_random);
        expect_capturable(*m_handle, norm.forward(), norm.arguments);
        expect_capturable(
            *m_handle, norm.backward(),
            norm.backward_arguments(LayerChecker(*m_handle).run(norm.forward(), norm.arguments), m_random));
    }
    for (const DType dtype : {kFloatTypes[1], kFloatTypes[2]}) {
        const ProductCase product(200, 136, 96, dtype, m_random,
                                  {.activation = param::ResidualMatrixMul::Unary::SILU});
        expect_capturable(*m_handle, product.call(), product.arguments);
    }
    const Argument x = Argument::of(HostTensor::uniform({100}, dtype::Float32(), 1, m_random));
    expect_capturable(*m_handle, elemwise_call(Elemwise::Mode::TANH), {{"0", x}, {"dst", {x.layout}}});
}

}  // namespace
}  // namespace rondo::test
