// docs/elemwise.md lists the modes.
#pragma once

#include "rondo/oprs/layer_operator.h"

namespace rondo {

using TensorShapeArray = std::vector<TensorShape>;
using TensorLayoutArray = std::vector<TensorLayout>;
using TensorNDArray = std::vector<TensorND>;

/// One function of up to four sources, which broadcast as in NumPy. It needs no workspace.
class RONDO_API ElemwiseForward : public LayerOperator<param::Elemwise> {
public:
    using Mode = Param::Mode;
    using LayerOperator::LayerOperator;

    struct RONDO_API ModeTrait {
        uint32_t arity = 0;
        bool commutable = false;
        const char* name = "";
        bool allow_int = false;
        bool allow_float = true;
        bool allow_bool = false;

        static const ModeTrait& from_mode(Mode mode);
    };

    const ModeTrait& mode_trait() const { return ModeTrait::from_mode(param().mode); }

    static void deduce_shape(const TensorShapeArray& src, TensorShape& dst);
    void deduce_layout(const TensorLayoutArray& src, TensorLayout& dst) const;
    std::vector<AlgorithmInfo> get_all_algorithms_info(const TensorLayoutArray& src,
                                                       const TensorLayout& dst) const;
    void exec(const TensorNDArray& src, const TensorND& dst);
};
using Elemwise = ElemwiseForward;

}  // namespace rondo
