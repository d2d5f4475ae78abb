#include "bench/report.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <format>
#include <map>
#include <print>

#include "harness/tensor.h"

namespace rondo::bench {
namespace {

struct Column {
    const char* name;
    /// Negative for text, which is aligned to the left.
    int width;
};

constexpr Column kColumns[] = {{"name", -28},    {"precision", -9}, {"mode", -5},    {"algorithm", -20},
                               {"rondo_us", 10}, {"peer", -27},     {"peer_us", 10}, {"ratio", 6},
                               {"error", 8},     {"rondo_MB", 9},   {"peer_MB", 8},  {"over_best", 9},
                               {"forced_us", -1}};
constexpr size_t kForcedColumns = 2;

using Cells = std::vector<std::string>;

double megabytes(const Side& side) { return static_cast<double>(side.bytes) / 1e6; }

/// A spreadsheet would run a name that starts like a formula.
std::string as_text(const std::string& name) { return name.find_first_of("=+-@\"") == 0 ? "'" + name : name; }

Cells header(bool with_forced) {
    Cells cells;
    for (const Column& column : kColumns) cells.emplace_back(column.name);
    if (!with_forced) cells.resize(cells.size() - kForcedColumns);
    return cells;
}

Cells cells_of(const Measurement& row, bool with_forced) {
    const auto of_peer = [&](const std::string& text) { return row.has_peer() ? text : "-"; };
    Cells cells{row.name,
                row.precision.name,
                row.mode,
                row.rondo.algorithm,
                std::format("{:.1f}", row.rondo.microseconds),
                of_peer(row.peer.algorithm),
                of_peer(std::format("{:.1f}", row.peer.microseconds)),
                of_peer(std::format("{:.2f}", row.ratio())),
                of_peer(std::format("{:.1e}", row.error)),
                std::format("{:.1f}", megabytes(row.rondo)),
                of_peer(std::format("{:.1f}", megabytes(row.peer)))};
    if (!with_forced) return cells;
    Cells times;
    for (const Side& side : row.forced)
        times.push_back(std::format("{}={:.1f}", side.algorithm, side.microseconds));
    cells.push_back(std::format("{:.2f}", row.over_best()));
    cells.push_back(times.empty() ? "-" : joined(times, ","));
    return cells;
}

void print_line(const std::string& progress, const Cells& cells, const char* remark) {
    std::print("{:>9}", progress);
    for (size_t i = 0; i < cells.size(); ++i) {
        const int width = kColumns[i].width;
        width < 0 ? std::print(" {:<{}}", cells[i], -width) : std::print(" {:>{}}", cells[i], width);
    }
    std::println("{}", remark);
    std::fflush(stdout);
}

/// A figure of each row, by mode and precision.
using Groups = std::map<std::string, std::vector<double>>;

void print_means(const char* title, const Groups& groups) {
    if (!groups.empty()) std::println("\n{}:", title);
    for (const auto& [group, values] : groups) {
        double logs = 0;
        for (const double value : values) logs += std::log(value);
        std::println("  {}  geometric mean {:.2f}, least {:.2f}, most {:.2f}", group,
                     std::exp(logs / static_cast<double>(values.size())), std::ranges::min(values),
                     std::ranges::max(values));
    }
}

}  // namespace

double Measurement::over_best() const {
    double best = rondo.microseconds;
    for (const Side& side : forced) best = std::min(best, side.microseconds);
    return rondo.microseconds / best;
}

bool Measurement::agrees() const {
    return error <= 2 * harness::accuracy_bound(precision.dtype, precision.tf32);
}

Report::Report(const std::filesystem::path& tsv, bool with_forced) : m_with_forced(with_forced) {
    if (!tsv.empty()) {
        m_tsv.open(tsv);
        if (!m_tsv) throw std::runtime_error("cannot write " + tsv.string());
        m_tsv.exceptions(std::ios::failbit | std::ios::badbit);
        m_tsv << joined(header(with_forced), "\t") << '\n';
    }
}

void Report::add(const Measurement& row, size_t total) {
    if (m_rows.empty()) print_line("", header(m_with_forced), "");
    m_rows.push_back(row);
    Cells cells = cells_of(row, m_with_forced);
    const char* const remark = row.agrees() ? "" : "  WRONG";
    print_line(std::format("{}/{}", m_rows.size(), total), cells, remark);
    cells.front() = as_text(row.name);
    if (m_tsv.is_open()) m_tsv << joined(cells, "\t") << '\n' << std::flush;
}

bool Report::finish() const {
    Groups ratios, over_best;
    for (const Measurement& row : m_rows) {
        const std::string group = std::format("{} {:<4}", row.mode, row.precision.name);
        if (row.has_peer()) ratios[group].push_back(row.ratio());
        if (m_with_forced) over_best[group].push_back(row.over_best());
    }
    print_means("The peer's time over Rondo's", ratios);
    print_means("The default algorithm's time over the best one's", over_best);
    const auto wrong = std::ranges::count(m_rows, false, &Measurement::agrees);
    if (wrong != 0) std::println("{} rows disagree with the peer", wrong);
    return wrong == 0;
}

}  // namespace rondo::bench
