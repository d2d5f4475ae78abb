#include "recurrent_options.h"

#include <format>

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "rondo/error.h"

namespace rondo::python {
namespace {

template <class... Fields>
void unpack(const nb::tuple& given, Fields&... fields) {
    std::tie(fields...) = nb::cast<std::tuple<Fields...>>(given);
}

}  // namespace

RecurrentOptions::RecurrentOptions(const nb::tuple& fields) {
    unpack(fields, mode, input_size, hidden_size, num_layers, bias, bidirectional, proj_size, dropout,
           zoneout, uses_masks, eps);
}

recurrent::AnyParam RecurrentOptions::param(bool training, bool tf32) const {
    using namespace param;
    const auto completed = [&](auto result) {
        result.num_layers = num_layers;
        result.bidirectional = bidirectional;
        result.bias = bias;
        result.hidden_size = hidden_size;
        result.dropout = dropout;
        result.zoneout = zoneout;
        result.fwd_mode = training ? FwdMode::TRAINING : FwdMode::INFERENCE;
        result.mask_mode = uses_masks ? MaskMode::DRAW : MaskMode::NONE;
        result.compute_mode = tf32 ? ComputeMode::TF32 : ComputeMode::DEFAULT;
        return result;
    };
    if (mode == "LSTM") return completed(LSTM{.proj_size = proj_size});
    if (mode == "GRU") return completed(GRU{});
    if (mode == "RNN_TANH") return completed(RNN{.nonlineMode = NonlineMode::TANH});
    if (mode == "RNN_RELU") return completed(RNN{.nonlineMode = NonlineMode::RELU});
    if (mode == "LAYER_NORM_LSTM") return completed(LayerNormLSTM{.proj_size = proj_size, .eps = eps});
    throw Error(std::format("mode: expected RNN_TANH, RNN_RELU, GRU, LSTM or LAYER_NORM_LSTM, got {}", mode));
}

std::vector<RecurrentOptions::WeightMember> RecurrentOptions::weight_members() const {
    using W = LayerWeights;
    std::vector<WeightMember> members = {{"weight_ih", &W::weight_ih}, {"weight_hh", &W::weight_hh}};
    if (bias) members.insert(members.end(), {{"bias_ih", &W::bias_ih}, {"bias_hh", &W::bias_hh}});
    if (proj_size != 0) members.push_back({"weight_hr", &W::weight_hr});
    if (mode == "LAYER_NORM_LSTM") {
        members.insert(members.end(), {{"gamma_x", &W::gamma_x},
                                       {"gamma_h", &W::gamma_h},
                                       {"gamma_c", &W::gamma_c},
                                       {"beta_c", &W::beta_c}});
    }
    return members;
}

}  // namespace rondo::python
