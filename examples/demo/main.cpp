#include <CLI/CLI.hpp>
#include <iostream>
#include <print>

#include "examples/demo/demo.h"
#include "harness/buffer.h"

int main(int argc, char** argv) try {
    using namespace rondo;
    std::string folder;
    CLI::App app("Runs an LSTM on the best backend present, then trains a small one.");
    app.add_option("--case", folder, "Runs weights.f32 on input.f32 instead, and compares with output.f32")
        ->check(CLI::ExistingDirectory);
    CLI11_PARSE(app, argc, argv);

    const auto handle = harness::make_best_handle();
    std::println("backend: {}\n", handle->name());
    const bool right = folder.empty() ? demo::infer_on_random_data(*handle) && demo::train_and_stream(*handle)
                                      : demo::infer_on_case(*handle, folder);
    if (!right) std::println(stderr, "rondo-demo: a result was wrong");
    return right ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "rondo-demo: " << error.what() << '\n';
    return 1;
}
