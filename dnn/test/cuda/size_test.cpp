// Tensors past 2^32 elements. Rows are independent, so the last one is checked alone.
#include "common/checker.h"
#include "harness/cuda_check.h"

namespace rondo::test {
namespace {

/// Of a contiguous [T, N, C] tensor.
HostTensor last_row(const Tensor& tensor) {
    const TensorLayout& all = tensor.layout();
    const size_t row_bytes = all.dtype.size(all[2]), pitch = all[1] * row_bytes;
    std::vector<std::byte> bytes(all[0] * row_bytes);
    check(cudaMemcpy2D(bytes.data(), row_bytes, tensor.workspace().raw_ptr + pitch - row_bytes, pitch,
                       row_bytes, all[0], cudaMemcpyDeviceToHost));
    return {{all[0], 1, all[2]}, all.dtype, decode(bytes, all.dtype)};
}

void check_last_row(Handle& handle, const AnyParam& param, Sizes sizes, Random& random) {
    constexpr size_t kNeededBytes = size_t{24} << 30;
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total));
    if (free < kNeededBytes) GTEST_SKIP() << "this takes 24 GiB of GPU memory";

    Scenario alone = random_scenario(param, {sizes.steps, 1, sizes.input}, dtype::Float16(), random);
    std::erase_if(alone.inputs, [](const auto& input) {
        return input.first != WEIGHTS && input.first != X && input.first != DY;
    });
    alone.unwanted = {HY, CY, DHX, DCX, DWEIGHTS};
    PlacedScenario placed(handle, alone);
    for (const Role role : {X, Y, DX, DY}) {
        if (!placed.tensors.contains(role)) continue;
        Tensor& tensor = placed.tensors[role];
        tensor = Tensor(handle, {{sizes.steps, sizes.batch, tensor.layout()[2]}, dtype::Float16()});
        placed.arguments[role] = tensor.view();
        if (role != X && role != DY) continue;
        tensor.fill_uniform(1, random);
        alone.inputs[role] = last_row(tensor);
    }
    Arguments deduced = placed.arguments;
    placed.forward.op->deduce(deduced);
    const Tensor reserve(handle, deduced[RESERVE].layout);
    placed.arguments[RESERVE] = reserve.view();

    const Values expected = reference_results(alone);
    for (const AlgorithmInfo& info : placed.forward.op->algorithms(placed.arguments)) {
        if (!info.usable() || (alone.with_backward && info.name == "fused_step")) continue;
        for (const auto& [role, wanted] : expected) {
            const Workspace memory = placed.tensors.at(role).workspace();
            check(cudaMemset(memory.raw_ptr, static_cast<int>(Buffer::kPoison), memory.size));
        }
        for (PlacedScenario::Pass* pass : {&placed.forward, &placed.backward}) {
            if (!pass->op) continue;
            placed.plan(*pass, {info.name});
            placed.run(*pass);
        }
        handle.synchronize();
        for (const auto& [role, wanted] : expected)
            EXPECT_LE(error_of(last_row(placed.tensors.at(role)), wanted), accuracy_bound(alone.dtype()))
                << info.name;
    }
}

TEST_F(Cuda, SequencesReachPastFourBillionElements) {
    check_last_row(*m_handle, inferring(param::LSTM{.hidden_size = 128}), {8200, 4096, 128}, m_random);
}

TEST_F(Cuda, AReserveReachesPastFourBillionElements) {
    check_last_row(*m_handle, param::LSTM{.hidden_size = 128}, {1400, 4096, 128}, m_random);
}

}  // namespace
}  // namespace rondo::test
