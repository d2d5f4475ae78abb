#pragma once

#include <memory>
#include <vector>

#include "rondo/oprs/base.h"
#include "rondo/param.h"
#include "rondo/tensor.h"

namespace rondo {

/// The latest plan of an operator. Only the library looks inside.
struct PlanCache {
    virtual ~PlanCache() = default;
};

/// What the operators that are not recurrent have in common.
template <class ParamType>
class LayerOperator : public OperatorBase {
public:
    using Param = ParamType;
    using OperatorBase::OperatorBase;

    Param& param() { return m_param; }
    const Param& param() const { return m_param; }

private:
    template <class Call>
    friend class Dispatch;

    Param m_param;
    std::unique_ptr<PlanCache> m_cache;
};

}  // namespace rondo
