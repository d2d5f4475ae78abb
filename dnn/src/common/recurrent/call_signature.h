#pragma once

#include <vector>

#include "rondo/oprs/recurrent_operator.h"

namespace rondo::recurrent {

/// All of a call that describe() and check_layouts() read, so that a repeated call can skip them.
class CallSignature {
public:
    /// Allocates only when the call is larger than any before.
    void assign(const Call& call);

    bool operator==(const CallSignature&) const = default;

private:
    void add(const TensorLayout* layout);
    void add(const std::vector<LayerWeights>* layers);

    AnyParam m_param;
    std::vector<int64_t> m_words;
};

}  // namespace rondo::recurrent
