#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "rondo/tensor.h"

namespace rondo {

/// The weights of one layer in one direction, each contiguous. Those that the param does not ask for are
/// absent. G is the gate count, I the layer's input width and P the width of h.
struct LayerWeights {
    TensorND weight_ih = {};  ///< [GH, I]
    TensorND weight_hh = {};  ///< [GH, P]
    TensorND bias_ih = {};    ///< [GH]
    TensorND bias_hh = {};    ///< [GH]
    TensorND weight_hr = {};  ///< [P, H], the projection
    TensorND peephole = {};   ///< [3, H] for i, f, o
    TensorND gamma_x = {};    ///< [4H]
    TensorND gamma_h = {};    ///< [4H]
    TensorND gamma_c = {};    ///< [H]
    TensorND beta_c = {};     ///< [H]
};

/// The weights of a stack, or their gradients, in either form.
struct RecurrentWeights {
    /// Per layer and then direction, the members of LayerWeights in order, with no padding.
    TensorND flat;
    /// Indexed by layer * directions + direction.
    std::vector<LayerWeights> layers;

    RecurrentWeights() = default;
    RecurrentWeights(const TensorND& flat_weights) : flat(flat_weights) {}
    RecurrentWeights(std::vector<LayerWeights> separate) : layers(std::move(separate)) {}
};

/// Whose gate order the weights given to prepare_weights are in.
enum class GateOrder : uint8_t {
    RONDO,  ///< LSTM i, f, g, o; GRU r, z, n; peepholes i, f, o. Also PyTorch, cuDNN and MegDNN.
    ONNX,   ///< LSTM i, o, f, g; GRU z, r, n; peepholes i, o, f.
    HASTE,  ///< LSTM i, g, f, o; GRU z, r, n; peepholes i, f, o.
};

/// A snapshot of constant weights in a backend's own layout. It is immutable and may be shared between
/// handles of one backend and device. It lives in storage that the caller owns.
class PreparedWeights;

}  // namespace rondo
