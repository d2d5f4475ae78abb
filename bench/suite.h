#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/report.h"

namespace rondo::bench {

struct Options {
    std::string device = "cuda";
    std::string suite = "recurrent";
    std::string shapes, winners, tsv;
    std::vector<std::string> precisions{"f16", "bf16", "tf32", "f32"};
    std::vector<std::string> modes{"infer", "train"};
    std::vector<std::string> only;
    /// How many shapes to draw, after those of the file.
    uint32_t random = 0;
    uint64_t seed = 1;
    int threads = 1;
    ExecutionPolicy policy;
    /// Also times each algorithm that the default could have been.
    bool all_algorithms = false;
    bool skips_peer = false;
    bool projected = false, ragged = false;
};

/// A static Suite adds one operator family on one device to rondo-bench, where its peer was found at build
/// time.
struct Suite {
    using Run = std::function<void(const Options&, Report&)>;

    Suite(const std::string& device, const std::string& name, Run run);
};

}  // namespace rondo::bench
