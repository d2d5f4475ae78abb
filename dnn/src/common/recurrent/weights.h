// Where each weight lives: in the caller's dense forms, and padded for the backends.
#pragma once

#include <string>
#include <vector>

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// One weight of one layer, indexed (gate, row, column).
class WeightShape {
public:
    WeightShape(const Model& model, int layer, int kind);

    bool exists() const { return m_extent.steps != 0; }
    const Extent& extent() const { return m_extent; }
    Extent padded_extent() const;
    /// Whether the dense form already is the padded one.
    bool is_padded() const { return padded_extent() == m_extent; }
    /// As LayerWeights holds it; absent if the weight does not exist.
    TensorShape public_shape() const;

    View dense_view(std::byte* data, DType dtype) const { return view(data, dtype, m_extent); }
    View padded_view(std::byte* data, DType dtype) const { return view(data, dtype, padded_extent()); }
    /// Fills the padded form from the dense one.
    Transfer padding(std::byte* padded, DType storage, std::byte* dense, DType dtype) const;

private:
    View view(std::byte* data, DType dtype, const Extent& extent) const;

    int m_kind;
    bool m_is_matrix;
    Extent m_extent;
};

struct WeightMember {
    const char* name;
    TensorND LayerWeights::* tensor;
};

inline constexpr std::array<WeightMember, kWeightKinds> kWeightMembers{{
    {"weight_ih", &LayerWeights::weight_ih},
    {"weight_hh", &LayerWeights::weight_hh},
    {"bias_ih", &LayerWeights::bias_ih},
    {"bias_hh", &LayerWeights::bias_hh},
    {"weight_hr", &LayerWeights::weight_hr},
    {"peephole", &LayerWeights::peephole},
    {"gamma_x", &LayerWeights::gamma_x},
    {"gamma_h", &LayerWeights::gamma_h},
    {"gamma_c", &LayerWeights::gamma_c},
    {"beta_c", &LayerWeights::beta_c},
}};

/// Calls visit(sweep, kind, shape) for each weight that exists, in the flat form's order.
void for_each_weight(const Model& model, auto visit) {
    for (int sweep = 0; sweep < model.sweeps(); ++sweep) {
        for (int kind = 0; kind < kWeightKinds; ++kind) {
            const WeightShape shape(model, sweep / model.directions, kind);
            if (shape.exists()) visit(sweep, kind, shape);
        }
    }
}

/// MegDNN's [GH, S] where the element count allows it, and one axis otherwise.
TensorLayout flat_layout(const Model& model);
std::vector<WeightSet> split_flat(const Model& model, void* flat);

}  // namespace rondo::recurrent
