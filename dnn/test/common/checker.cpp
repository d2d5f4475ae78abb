#include "common/checker.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace rondo::test {
namespace {

AlgorithmInfo info_of(const PlacedScenario& placed, const PlacedScenario::Pass& pass,
                      const ExecutionPolicy& policy) {
    pass.op->base().execution_policy() = policy;
    const std::vector<AlgorithmInfo> infos = pass.op->algorithms(placed.arguments);
    return *std::ranges::find(infos, policy.algorithm, &AlgorithmInfo::name);
}

bool accepts(const PlacedScenario& placed, const PlacedScenario::Pass& pass, const std::string& algorithm) {
    return pass.op && info_of(placed, pass, {algorithm}).usable();
}

}  // namespace

Values reference_results(const Scenario& scenario) {
    Scenario wide = scenario;
    wide.placement = {};
    std::visit([](auto& param) { param.compute_mode = param::ComputeMode::DEFAULT; }, wide.param);
    for (auto& [role, tensor] : wide.inputs) tensor.dtype = dtype::Float64();
    wide.zoneout_mask.dtype = dtype::Float64();
    return run(*Handle::make_naive(), wide);
}

double error_of(const HostTensor& actual, const HostTensor& expected) {
    return relative_error(actual.values, expected.values, 0.5 + 0.01 * std::sqrt(expected.values.size()));
}

void expect_close(const Values& actual, const Values& expected, double bound) {
    ASSERT_EQ(actual.size(), expected.size());
    for (const auto& [role, wanted] : expected)
        EXPECT_LE(error_of(actual.at(role), wanted), bound) << "role " << int{role};
}

void expect_same_bits(const Values& actual, const Values& expected) {
    for (const auto& [role, wanted] : expected)
        EXPECT_TRUE(actual.at(role).values == wanted.values) << "role " << int{role};
}

std::string describe(const Scenario& scenario) {
    AnyParam any = scenario.param;
    std::ostringstream text;
    text << "param " << any.index() << ", x " << scenario.inputs.at(X).layout().to_string()
         << (scenario.is_tf32() ? " as TF32" : "");
    edit(any, [&](const auto& param) {
        text << ", H " << param.hidden_size << ", L " << param.num_layers << ", D "
             << 1 + int{param.bidirectional};
    });
    return text.str();
}

void Checker::check(const Scenario& scenario) {
    const Values expected = reference_results(scenario);
    inspect(scenario, [&](const Values& results) {
        expect_close(results, expected, accuracy_bound(scenario.dtype(), scenario.is_tf32()));
    });
}

void Checker::inspect(const Scenario& scenario, const Inspection& inspect) {
    SCOPED_TRACE(describe(scenario));
    auto placed = std::make_unique<PlacedScenario>(m_handle, scenario);
    bool fresh = true;
    for (const AlgorithmInfo& info : placed->forward.op->algorithms(placed->arguments)) {
        if (!m_only.empty() && info.name != m_only) continue;
        SCOPED_TRACE(info.name);
        if (!accepts(*placed, placed->forward, info.name) && !accepts(*placed, placed->backward, info.name))
            continue;
        if (!std::exchange(fresh, false)) placed = std::make_unique<PlacedScenario>(m_handle, scenario);
        run_pass(*placed, placed->forward, info.name);
        if (scenario.with_backward) run_pass(*placed, placed->backward, info.name);
        inspect(placed->results());
        for (const auto& [role, tensor] : placed->tensors)
            EXPECT_TRUE(tensor.guards_intact()) << "role " << int{role};
        ++m_runs[info.name];
    }
    EXPECT_FALSE(fresh && m_only.empty()) << "no algorithm accepted it";
}

void Checker::run_pass(PlacedScenario& placed, PlacedScenario::Pass& pass,
                       const std::string& algorithm) const {
    // Any backward can follow any forward, so a pass that this algorithm refuses takes the default.
    ExecutionPolicy policy{accepts(placed, pass, algorithm) ? algorithm : ""};
    for (int halving = 0; m_in_chunks && !policy.algorithm.empty() && halving < 2; ++halving) {
        const ExecutionPolicy tighter{algorithm, info_of(placed, pass, policy).workspace_in_bytes - 1};
        if (info_of(placed, pass, tighter).usable()) policy = tighter;
    }
    std::vector<std::pair<const Tensor*, std::vector<std::byte>>> inputs;
    for (const Role role : pass.op->inputs()) {
        if (placed.tensors.contains(role))
            inputs.emplace_back(&placed.tensors.at(role), placed.tensors.at(role).bytes());
    }
    for (const Tensor& extra : placed.extra_tensors) inputs.emplace_back(&extra, extra.bytes());

    placed.plan(pass, policy);
    placed.run(pass);
    m_handle.synchronize();
    if (!policy.algorithm.empty()) {
        EXPECT_EQ(pass.op->base().last_algorithm(), algorithm);
    }
    EXPECT_TRUE(pass.workspace.guards_intact());
    for (const auto& [tensor, before] : inputs) EXPECT_TRUE(tensor->bytes() == before) << "an input changed";
}

}  // namespace rondo::test
