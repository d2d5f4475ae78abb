#pragma once

#include <string_view>
#include <vector>

#include "pytorch.h"
#include "rondo/oprs/recurrent_operator.h"

namespace rondo::python {

/// The fields of RecurrentOptions in rondo/torch/_recurrent_operator.py.
struct RecurrentOptions {
    struct WeightMember {
        const char* name;
        TensorND LayerWeights::* tensor;
    };

    /// Borrows `fields`.
    explicit RecurrentOptions(const nb::tuple& fields);

    recurrent::AnyParam param(bool training, bool tf32) const;
    bool has_cell_state() const { return mode.ends_with("LSTM"); }
    size_t sweeps() const { return size_t{num_layers} * (bidirectional ? 2 : 1); }
    /// The weights of one layer and direction, in PyTorch's order.
    std::vector<WeightMember> weight_members() const;

    std::string_view mode;
    size_t input_size;
    uint32_t hidden_size, num_layers;
    bool bias, bidirectional;
    uint32_t proj_size;
    float dropout, zoneout;
    bool uses_masks;
    double eps;
};

}  // namespace rondo::python
