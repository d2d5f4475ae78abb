#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/cuda_recurrent.h"

using namespace rondo;
using namespace rondo::bench;

namespace {

struct Options {
    std::string device = "cuda";
    std::string shapes, winners, tsv;
    std::vector<std::string> precisions{"f16", "bf16", "tf32", "f32"};
    std::vector<std::string> modes{"infer", "train"};
    std::vector<std::string> only;
    ExecutionPolicy policy;
};

std::vector<Workload> workloads_of(const Options& options) {
    std::vector<Shape> shapes = read_shapes(options.shapes);
    for (const std::string& name : options.only) {
        if (std::ranges::count(shapes, name, &Shape::name) == 0)
            throw std::runtime_error(options.shapes + " has no shape named " + name);
    }
    if (!options.only.empty())
        std::erase_if(shapes,
                      [&](const Shape& shape) { return std::ranges::count(options.only, shape.name) == 0; });
    std::vector<Workload> workloads;
    for (const Shape& shape : shapes) {
        for (const std::string& precision : options.precisions) {
            for (const std::string& mode : options.modes)
                workloads.push_back({shape, precisions().at(precision), mode == "train"});
        }
    }
    return workloads;
}

bool run(const Options& options) {
    const std::vector<Workload> workloads = workloads_of(options);
    CudaRecurrentBench bench(
        options.winners.empty() ? std::map<std::string, std::string>{} : read_winners(options.winners),
        options.policy);
    fmt::print("{}\n", bench.describe_machine());
    Report report(options.tsv);
    for (const Workload& workload : workloads) report.add(bench.measure(workload), workloads.size());
    return report.finish();
}

}  // namespace

int main(int argc, char** argv) try {
    Options options;
    CLI::App app("Times Rondo beside cuDNN's best algorithm, and fails if their results differ.");
    app.add_option("--device", options.device, "The backend")
        ->check(CLI::IsMember({"cuda"}))
        ->capture_default_str();
    app.add_option("--shapes", options.shapes, "Lines of: name cell T N I H layers directions")
        ->required()
        ->check(CLI::ExistingFile);
    app.add_option("--precision", options.precisions, "Separated by commas")
        ->delimiter(',')
        ->check(CLI::IsMember(precisions()))
        ->capture_default_str();
    app.add_option("--mode", options.modes, "Separated by commas")
        ->delimiter(',')
        ->check(CLI::IsMember({"infer", "train"}))
        ->capture_default_str();
    app.add_option("--tsv", options.tsv, "Where to save the table");
    app.add_option("--only", options.only, "The names of the shapes to run")->delimiter(',');
    app.add_option("--algorithm", options.policy.algorithm, "Forces one of Rondo's algorithms");
    app.add_option("--peer-winners", options.winners,
                   "cuDNN's known best algorithms, which shorten the search")
        ->check(CLI::ExistingFile);
    CLI11_PARSE(app, argc, argv);
    return run(options) ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "rondo-bench: {}\n", error.what());
    return 1;
}
