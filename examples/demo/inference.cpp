#include <chrono>
#include <print>

#include "examples/demo/demo.h"
#include "harness/raw_case.h"

namespace rondo::demo {
namespace {

using harness::Scenario;

const DType kDTypes[] = {dtype::Float32(), dtype::Float16(), dtype::BFloat16()};

bool report(Handle& handle, const Scenario& scenario, const std::vector<double>& expected) {
    harness::PlacedScenario placed(handle, scenario);
    const double error = harness::relative_error(placed.run_all().at(recurrent::Y).values, expected);
    const auto start = std::chrono::steady_clock::now();
    placed.run(placed.forward);
    handle.synchronize();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    const double bound = harness::accuracy_bound(scenario.dtype());
    std::println("  {:<8}  algorithm {}  time {:.3f} ms  error {:.1e} (bound {:.0e})",
                 scenario.dtype().name(), placed.forward.op->base().last_algorithm(), time.count(), error,
                 bound);
    return error <= bound;
}

}  // namespace

bool infer_on_random_data(Handle& handle) {
    std::println("A bidirectional LSTM of 2 layers, T=100 N=8 I=64 H=128, against the reference in Float64:");
    bool right = true;
    for (const DType dtype : kDTypes) {
        harness::Random random(1);
        const param::LSTM param{.num_layers = 2,
                                .bidirectional = true,
                                .hidden_size = 128,
                                .fwd_mode = param::FwdMode::INFERENCE};
        const Scenario scenario = harness::random_scenario(param, {100, 8, 64}, dtype, random);
        Scenario wide = scenario;
        for (auto& [role, tensor] : wide.inputs) tensor.dtype = dtype::Float64();
        right &= report(handle, scenario, harness::run(*Handle::make_naive(), wide).at(recurrent::Y).values);
    }
    return right;
}

bool infer_on_case(Handle& handle, const std::filesystem::path& folder) {
    const harness::RawCase given(folder);
    std::println("The LSTM in {}, against its output.f32:", folder.string());
    bool right = true;
    for (const DType dtype : kDTypes) right &= report(handle, given.scenario(dtype), given.expected());
    return right;
}

}  // namespace rondo::demo
