#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "rondo/handle.h"

namespace rondo {

/// What one entry of an operator's algorithm table says about a problem.
struct AlgorithmInfo {
    std::string name;
    /// Why it cannot run the problem; empty if it can.
    std::string refusal;
    size_t workspace_in_bytes = 0;
    /// The cost model's estimate in microseconds. It ranks algorithms and is no measurement.
    double cost = 0;

    bool usable() const { return refusal.empty(); }
};

/// Steers the choice of algorithm. Set it before the size queries.
struct ExecutionPolicy {
    /// The name of the algorithm to force; empty for the cheapest.
    std::string algorithm = {};
    /// An algorithm works in shorter chunks to stay within this, and refuses if it cannot.
    size_t workspace_limit = std::numeric_limits<size_t>::max();

    bool operator==(const ExecutionPolicy&) const = default;
};

class RONDO_API OperatorBase {
public:
    explicit OperatorBase(Handle* handle) : m_handle(handle) {}
    OperatorBase(const OperatorBase&) = delete;
    OperatorBase& operator=(const OperatorBase&) = delete;
    virtual ~OperatorBase() = default;

    Handle* handle() const { return m_handle; }
    ExecutionPolicy& execution_policy() { return m_policy; }
    const ExecutionPolicy& execution_policy() const { return m_policy; }
    /// The algorithm that the latest exec ran; empty before the first.
    const char* last_algorithm() const { return m_last_algorithm; }

protected:
    Backend& backend() const { return *m_handle->m_backend; }
    void set_last_algorithm(const char* name) { m_last_algorithm = name; }

private:
    Handle* m_handle;
    ExecutionPolicy m_policy;
    const char* m_last_algorithm = "";
};

}  // namespace rondo
