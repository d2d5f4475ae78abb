#include <CLI/CLI.hpp>
#include <format>
#include <iostream>
#include <map>

#include "bench/shapes.h"
#include "bench/suite.h"

using namespace rondo;
using namespace rondo::bench;

namespace {

std::map<std::string, Suite::Run>& suites() {
    static std::map<std::string, Suite::Run> all;
    return all;
}

std::string flags_of(const std::string& device, const std::string& suite) {
    return "--device " + device + " --suite " + suite;
}

bool run(const Options& options) {
    const auto suite = suites().find(flags_of(options.device, options.suite));
    if (suite == suites().end()) {
        std::string known;
        for (const auto& [flags, unused] : suites()) known += "\n  " + flags;
        throw std::runtime_error(std::format("this build lacks {}, or the peer that it needs. It has:{}",
                                             flags_of(options.device, options.suite), known));
    }
    if ((options.all_algorithms || options.skips_peer || options.projected || options.ragged) &&
        suite->first != flags_of("cuda", "recurrent"))
        throw std::runtime_error("--algorithm all, --no-peer, --projected and --ragged are for " +
                                 flags_of("cuda", "recurrent"));
    Report report(options.tsv, options.all_algorithms);
    suite->second(options, report);
    return report.finish();
}

}  // namespace

Suite::Suite(const std::string& device, const std::string& name, Run run) {
    suites()[flags_of(device, name)] = std::move(run);
}

int main(int argc, char** argv) try {
    Options options;
    CLI::App app("Times Rondo beside a peer at its best, and fails if their results differ.");
    app.add_option("--device", options.device, "The backend")->capture_default_str();
    app.add_option("--suite", options.suite, "The operator family")->capture_default_str();
    app.add_option("--shapes", options.shapes, "Lines of: name cell T N I H layers directions")
        ->check(CLI::ExistingFile);
    app.add_option("--random", options.random, "Adds this many random shapes");
    app.add_option("--seed", options.seed, "Of the random shapes")->capture_default_str();
    app.add_option("--threads", options.threads, "For --device cpu")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    app.add_option("--precision", options.precisions, "Separated by commas")
        ->delimiter(',')
        ->check(CLI::IsMember(precisions()))
        ->capture_default_str();
    app.add_option("--mode", options.modes, "Separated by commas")
        ->delimiter(',')
        ->check(CLI::IsMember({"infer", "train"}))
        ->capture_default_str();
    app.add_option("--tsv", options.tsv, "Where to save the table");
    app.add_option("--only", options.only,
                   "The shapes to run: names, or extents such as 1024x768 for the layer suites")
        ->delimiter(',');
    app.add_option("--algorithm", options.policy.algorithm,
                   "Forces one of Rondo's algorithms; `all` compares the default with the best of them");
    app.add_flag("--no-peer", options.skips_peer, "Times Rondo alone, and checks nothing");
    app.add_flag("--projected", options.projected, "Each LSTM projects h to a quarter of its width");
    app.add_flag("--ragged", options.ragged, "The rows' lengths fall evenly from T to 1");
    app.add_option("--peer-winners", options.winners,
                   "cuDNN's known best algorithms, which shorten the search")
        ->check(CLI::ExistingFile);
    CLI11_PARSE(app, argc, argv);
    options.all_algorithms = options.policy.algorithm == "all";
    if (options.all_algorithms) options.policy.algorithm.clear();
    return run(options) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "rondo-bench: " << error.what() << '\n';
    return 1;
}
