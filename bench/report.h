#pragma once

#include <filesystem>
#include <format>
#include <fstream>
#include <ranges>
#include <string>
#include <vector>

#include "rondo/rondo.h"

namespace rondo::bench {

std::string joined(const auto& items, std::string_view separator) {
    return items | std::views::transform([](const auto& item) { return std::format("{}", item); }) |
           std::views::join_with(separator) | std::ranges::to<std::string>();
}

struct Precision {
    std::string name;
    DType dtype;
    bool tf32 = false;
};

struct Side {
    std::string algorithm;
    double microseconds = 0;
    /// Workspace, plus the reserve when training.
    size_t bytes = 0;
};

struct Measurement {
    std::string name;
    Precision precision;
    std::string mode;
    /// The peer has no algorithm where it did not run.
    Side rondo, peer;
    /// The worst relative L2 distance between the two sides' outputs and gradients.
    double error = 0;
    /// Rondo with other algorithms than its default.
    std::vector<Side> forced = {};

    bool has_peer() const { return !peer.algorithm.empty(); }
    /// The default's time over that of Rondo's best algorithm.
    double over_best() const;
    double ratio() const { return peer.microseconds / rondo.microseconds; }
    /// Each side may be one accuracy bound away from the truth.
    bool agrees() const;
};

/// Prints and saves each row as it comes, so that an interrupted run keeps what it measured.
class Report {
public:
    /// An empty path saves nothing. `with_forced` adds the columns over_best and forced_us.
    Report(const std::filesystem::path& tsv, bool with_forced);

    void add(const Measurement& row, size_t total);
    /// Prints the geometric means. False if any row's results disagreed.
    bool finish() const;

private:
    bool m_with_forced;
    std::ofstream m_tsv;
    std::vector<Measurement> m_rows;
};

}  // namespace rondo::bench
