#include "common/backend_test.h"

namespace rondo::test {
namespace {

std::vector<AlgorithmInfo> algorithms_at(Handle& handle, const AnyParam& param, size_t steps, size_t batch) {
    const auto op = AnyOperator::forward(handle, param);
    Arguments arguments;
    arguments[X].layout = {{steps, batch, 100}, dtype::Float32()};
    arguments[WEIGHTS].layout = op->weight_layout(arguments[X].layout);
    op->deduce(arguments);
    return op->algorithms(arguments);
}

TEST_P(EveryBackend, InferenceWorkspaceGrowsOnlyByTheBuffersBetweenLayers) {
    // Both lengths take many chunks. Those are made even, which moves their size a little.
    constexpr size_t kShort = 1 << 16, kLong = 1 << 20, kBatch = 24, kHidden = 128, kSlack = 8 << 20;
    const size_t element = GetParam() == "naive" ? sizeof(double) : sizeof(float);
    for (const auto& [layers, directions] : {std::pair{1U, 1U}, {1, 2}, {2, 1}, {3, 2}}) {
        // The naive backend also keeps the last layer's output in Float64.
        const size_t buffers = std::min(layers - (GetParam() == "naive" ? 0 : 1), 2U);
        const size_t between = buffers * (kLong - kShort) * kBatch * kHidden * directions * element;
        for (const AnyParam& param : sequence_params(kHidden, layers, directions == 2)) {
            const auto few = algorithms_at(*m_handle, inferring(param), kShort, kBatch);
            const auto many = algorithms_at(*m_handle, inferring(param), kLong, kBatch);
            for (size_t index = 0; index < many.size(); ++index) {
                if (!many[index].usable()) continue;
                // A wavefront of layers lengthens its chunks with T, up to the same budget.
                const size_t slack = layers > 1 && directions == 1 ? size_t{96} << 20 : kSlack;
                EXPECT_LE(many[index].workspace_in_bytes, few[index].workspace_in_bytes + between + slack)
                    << many[index].name << ", param " << param.index() << ", L " << layers << ", D "
                    << directions;
            }
        }
    }
}

}  // namespace
}  // namespace rondo::test
