#pragma once

#include <vector>

#include "common/backend.h"
#include "common/recurrent/problem.h"

namespace rondo {

/// Every weight in its padded form and the backend's storage dtype, in Rondo's gate order.
class PreparedWeights {
public:
    static size_t storage_bytes(const recurrent::Model& model, DType storage);

    /// Issues the copies into `storage`.
    PreparedWeights(Backend& backend, const recurrent::Model& model,
                    const std::vector<recurrent::WeightSet>& weights, GateOrder order, std::byte* storage);

    bool serves(const Backend& backend, const recurrent::Model& model) const;
    const std::vector<recurrent::WeightSet>& sets() const { return m_sets; }
    Workspace storage() const { return m_storage; }

private:
    std::string m_backend_name;
    recurrent::Model m_model;
    Workspace m_storage;
    std::vector<recurrent::WeightSet> m_sets;
};

}  // namespace rondo
