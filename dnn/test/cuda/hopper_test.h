#pragma once

#include <algorithm>

#include "common/backend_test.h"

namespace rondo::test {

/// Skips on a GPU, or in a build, without the kernels that only Hopper has.
class CudaOnHopper : public HandleTest {
    void SetUp() override {
        open("cuda");
        if (IsSkipped() || HasFatalFailure()) return;
        const Scenario scenario =
            random_scenario(param::GRU{.hidden_size = 8}, {2, 2, 8}, dtype::Float16(), m_random);
        const PlacedScenario placed(*m_handle, scenario);
        const std::vector<AlgorithmInfo> infos = placed.forward.op->algorithms(placed.arguments);
        const AlgorithmInfo& tiled = *std::ranges::find(infos, "tiled", &AlgorithmInfo::name);
        if (tiled.refusal.find("Hopper") != std::string::npos) GTEST_SKIP() << tiled.refusal;
    }
};

}  // namespace rondo::test
