#pragma once

#include <vector>

#include "common/backend.h"
#include "common/recurrent/problem.h"

namespace rondo {

/// A second base for a Backend whose kernels want prepared weights in a form of their own.
class WeightPacker {
public:
    virtual ~WeightPacker() = default;

    /// Packers with one format can use each other's results.
    virtual const char* packed_format() const = 0;
    /// 0 for a model that no kernel wants packed.
    virtual size_t packed_bytes(const recurrent::Model& model) const = 0;
    /// `packed` has MemoryPlan's alignment.
    virtual void pack(const recurrent::Model& model, const std::vector<recurrent::WeightSet>& padded,
                      std::byte* packed) = 0;
};

/// Every weight in its padded form and the backend's storage dtype, in Rondo's gate order, and after them
/// the backend's packed form if it has one.
class PreparedWeights {
public:
    static size_t storage_bytes(Backend& backend, const recurrent::Model& model);

    /// Issues the copies into `storage`.
    PreparedWeights(Backend& backend, const recurrent::Model& model,
                    const std::vector<recurrent::WeightSet>& weights, GateOrder order, std::byte* storage);

    bool serves(const Backend& backend, const recurrent::Model& model) const;
    const std::vector<recurrent::WeightSet>& sets() const { return m_sets; }
    std::byte* packed() const { return m_packed; }
    Workspace storage() const { return m_storage; }

private:
    const char* m_format;
    recurrent::Model m_model;
    Workspace m_storage;
    std::vector<recurrent::WeightSet> m_sets;
    std::byte* m_packed = nullptr;
};

}  // namespace rondo
