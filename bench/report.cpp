#include "bench/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>

#include "harness/tensor.h"

namespace rondo::bench {
namespace {

constexpr const char* kTableRow =
    "{:>9} {:<22} {:<5} {:<6} {:<18} {:>10} {:<27} {:>10} {:>6} {:>8} {:>9} {:>8}{}\n";

double megabytes(const Side& side) { return static_cast<double>(side.bytes) / 1e6; }

/// A spreadsheet would run a name that starts like a formula.
std::string as_text(const std::string& name) { return name.find_first_of("=+-@\"") == 0 ? "'" + name : name; }

}  // namespace

bool Measurement::agrees() const {
    return error <= 2 * harness::accuracy_bound(precision.dtype, precision.tf32);
}

Report::Report(const std::filesystem::path& tsv) {
    if (!tsv.empty()) {
        m_tsv.open(tsv);
        if (!m_tsv) throw std::runtime_error("cannot write " + tsv.string());
        m_tsv.exceptions(std::ios::failbit | std::ios::badbit);
        m_tsv
            << "name\tprecision\tmode\talgorithm\trondo_us\tpeer\tpeer_us\tratio\terror\trondo_MB\tpeer_MB\n";
    }
}

void Report::add(const Measurement& row, size_t total) {
    if (m_rows.empty()) {
        fmt::print(fmt::runtime(kTableRow), "", "name", "", "mode", "algorithm", "rondo_us", "peer",
                   "peer_us", "ratio", "error", "rondo_MB", "peer_MB", "");
    }
    m_rows.push_back(row);
    const auto formatted = [&](const char* pattern, const std::string& progress, const std::string& name) {
        return fmt::format(fmt::runtime(pattern), progress, name, row.precision.name, row.mode,
                           row.rondo.algorithm, fmt::format("{:.1f}", row.rondo.microseconds),
                           row.peer.algorithm, fmt::format("{:.1f}", row.peer.microseconds),
                           fmt::format("{:.2f}", row.ratio()), fmt::format("{:.1e}", row.error),
                           fmt::format("{:.1f}", megabytes(row.rondo)),
                           fmt::format("{:.1f}", megabytes(row.peer)), row.agrees() ? "" : "  WRONG");
    };
    const std::string& name = row.name;
    fmt::print("{}", formatted(kTableRow, fmt::format("{}/{}", m_rows.size(), total), name));
    std::fflush(stdout);
    if (m_tsv.is_open())
        m_tsv << formatted("{}{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", "", as_text(name)) << std::flush;
}

bool Report::finish() const {
    std::map<std::string, std::vector<double>> ratios;
    for (const Measurement& row : m_rows)
        ratios[fmt::format("{} {:<4}", row.mode, row.precision.name)].push_back(row.ratio());
    fmt::print("\nThe peer's time over Rondo's:\n");
    for (const auto& [group, values] : ratios) {
        double logs = 0;
        for (const double ratio : values) logs += std::log(ratio);
        fmt::print("  {}  geometric mean {:.2f}, least {:.2f}\n", group,
                   std::exp(logs / static_cast<double>(values.size())), std::ranges::min(values));
    }
    const auto wrong = std::ranges::count(m_rows, false, &Measurement::agrees);
    if (wrong != 0) fmt::print("{} rows disagree with the peer\n", wrong);
    return wrong == 0;
}

}  // namespace rondo::bench
