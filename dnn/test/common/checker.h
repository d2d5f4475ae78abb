#pragma once

#include <map>
#include <string>

#include "common/backend_test.h"

namespace rondo::test {

/// Runs a scenario under every algorithm of a backend that accepts it. Outputs and workspaces start as NaN;
/// afterwards every guard byte must be intact and every input unchanged.
class Checker {
public:
    using Inspection = std::function<void(const Values& results)>;

    explicit Checker(Handle& handle) : m_handle(handle) {}

    /// Caps each algorithm's workspace below what it asks for, which makes it work in chunks.
    Checker& in_chunks(bool chunks = true) {
        m_in_chunks = chunks;
        return *this;
    }

    /// Leaves out the other algorithms, and passes over a scenario that this one refuses.
    Checker& only(const std::string& algorithm) {
        m_only = algorithm;
        return *this;
    }

    /// Holds every result to the accuracy bound against Float64 on the naive backend.
    void check(const Scenario& scenario);
    /// Hands each algorithm's results to `inspect`.
    void inspect(const Scenario& scenario, const Inspection& inspect);

    /// How many scenarios the algorithm has run.
    int runs(const std::string& algorithm) { return m_runs[algorithm]; }

private:
    void run_pass(PlacedScenario& placed, PlacedScenario::Pass& pass, const std::string& algorithm) const;

    Handle& m_handle;
    bool m_in_chunks = false;
    std::string m_only;
    std::map<std::string, int> m_runs;
};

/// The same values in Float64 and in plain memory, run on the naive backend.
Values reference_results(const Scenario& scenario);

/// The relative L2 error, with a floor at the inputs' scale for results that are tiny or cancel.
double error_of(const HostTensor& actual, const HostTensor& expected);
void expect_close(const Values& actual, const Values& expected, double bound);
void expect_same_bits(const Values& actual, const Values& expected);
std::string describe(const Scenario& scenario);

}  // namespace rondo::test
