#include "bench/cpu/onednn_rnn.h"

#include <algorithm>
#include <cstring>

namespace rondo::bench {

using namespace recurrent;
using Tag = dnnl::memory::format_tag;
using Type = Onednn::Type;

namespace {

constexpr int kWeightNames[] = {DNNL_ARG_WEIGHTS_LAYER, DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_BIAS};
constexpr int kGradientNames[] = {DNNL_ARG_DIFF_WEIGHTS_LAYER, DNNL_ARG_DIFF_WEIGHTS_ITER,
                                  DNNL_ARG_DIFF_BIAS};

float* floats_of(const dnnl::memory& memory) { return static_cast<float*>(memory.get_data_handle()); }

dnnl::memory::desc plain(const dnnl::memory::dims& dims, Type type) {
    return {dims, type, dims.size() == 3 ? Tag::tnc : Tag::ldnc};
}

}  // namespace

OnednnRnn::OnednnRnn(Onednn& onednn, Handle& handle, const Workload& workload,
                     const harness::Arguments& arguments, Method method)
    : m_onednn(onednn),
      m_handle(handle),
      m_workload(workload),
      m_given(arguments),
      m_method(method),
      m_lstm(workload.shape.cell == "lstm"),
      m_gru(workload.shape.cell == "gru") {
    const TensorND& flat = arguments[WEIGHTS];
    const std::vector<double> values = harness::decode(
        {static_cast<std::byte*>(flat.raw_ptr()), flat.layout.span().dist_byte()}, flat.layout.dtype);
    m_flat.assign(values.begin(), values.end());
    for (uint32_t layer = 0; layer < workload.shape.layers; layer += method.layers_at_once)
        add_forward(layer);
    for (size_t index = m_stages.size(); workload.training && index-- > 0;)
        add_backward(m_stages[index], index + 1 < m_stages.size() ? &m_stages[index + 1] : nullptr);
}

dnnl::memory OnednnRnn::given(Role role, const Stage& stage) const {
    const TensorLayout& layout = m_given[role].layout;
    dnnl::memory::dims dims(layout.shape, layout.shape + layout.ndim);
    auto* data = static_cast<std::byte*>(m_given[role].raw_ptr());
    if (role != X && role != Y && role != DY) {
        const uint32_t directions = m_workload.shape.directions;
        dims = {m_method.layers_at_once, directions, dims[1], dims[2]};
        data += layout.dtype.size(stage.first_layer * directions * layout.stride[0]);
    }
    return {plain(dims, Onednn::type_of(layout.dtype)), m_onednn.engine, data};
}

dnnl::memory OnednnRnn::imported(Role role, const Stage& stage, Type type) const {
    const dnnl::memory source = given(role, stage);
    return m_onednn.converted(source, plain(source.get_desc().get_dims(), type));
}

OnednnRnn::Weights OnednnRnn::plain_weights(const Stage& stage) const {
    const Shape& shape = m_workload.shape;
    const int64_t layers = m_method.layers_at_once, directions = shape.directions, hidden = shape.hidden;
    const int64_t input = stage.first_layer == 0 ? shape.input : directions * hidden;
    const int64_t gates = m_lstm ? 4 : (m_gru ? 3 : 1);
    const auto zeros = [&](const dnnl::memory::dims& dims, Tag tag) {
        dnnl::memory memory({dims, Type::f32, tag}, m_onednn.engine);
        std::memset(memory.get_data_handle(), 0, memory.get_desc().get_size());
        return memory;
    };
    return {zeros({layers, directions, input, gates, hidden}, Tag::ldgoi),
            zeros({layers, directions, hidden, gates, hidden}, Tag::ldgoi),
            zeros({layers, directions, m_gru ? 4 : gates, hidden}, Tag::ldgo)};
}

void OnednnRnn::for_each_block(const Stage& stage, float* flat, const Weights& weights,
                               const auto& visit) const {
    const Shape& shape = m_workload.shape;
    const TensorLayout x(m_given[X].layout, dtype::Float32());
    const std::vector<LayerWeights> layers =
        harness::AnyOperator::forward(m_handle, m_workload.param())
            ->split(x, {flat, {m_given[WEIGHTS].layout, dtype::Float32()}});
    const size_t gates = layers[0].bias_ih.layout[0] / shape.hidden;
    for (size_t sweep = 0; sweep < m_method.layers_at_once * shape.directions; ++sweep) {
        const LayerWeights& layer = layers[stage.first_layer * shape.directions + sweep];
        for (size_t gate = 0; gate < gates; ++gate) {
            // oneDNN's GRU has z before r, and a fourth bias for the candidate's recurrent product.
            const size_t place = m_gru && gate < 2 ? 1 - gate : gate;
            const size_t biases = m_gru ? 4 : gates;
            const auto block = [&](const TensorND& ours, const dnnl::memory& theirs, size_t index) {
                const size_t count = ours.layout.total_nr_elems() / gates;
                visit(std::span(ours.ptr<float>() + gate * count, count), floats_of(theirs) + index * count);
            };
            block(layer.weight_ih, weights[0], sweep * gates + place);
            block(layer.weight_hh, weights[1], sweep * gates + place);
            block(layer.bias_ih, weights[2], sweep * biases + place);
            block(layer.bias_hh, weights[2], sweep * biases + (m_gru && gate == 2 ? 3 : place));
        }
    }
}

/// Through the C interface, which alone can ask for gradients to be overwritten.
dnnl::primitive_desc OnednnRnn::describe(const Stage& stage, bool backward) const {
    std::vector<Description> kept;
    const auto of = [&](int name) { return kept.emplace_back(stage.arguments.at(name).get_desc()).get(); };
    const auto any = [&](int name, Type type) {
        return kept.emplace_back(stage.arguments.at(name).get_desc().get_dims(), type, Tag::any).get();
    };
    const auto x = of(DNNL_ARG_SRC_LAYER), y = of(DNNL_ARG_DST_LAYER), h = of(DNNL_ARG_SRC_ITER);
    const auto c = m_lstm ? of(DNNL_ARG_SRC_ITER_C) : nullptr, bias = of(DNNL_ARG_BIAS);
    const auto w = any(DNNL_ARG_WEIGHTS_LAYER, m_method.type), r = any(DNNL_ARG_WEIGHTS_ITER, m_method.type);
    const auto way =
        m_workload.shape.directions == 2 ? dnnl_bidirectional_concat : dnnl_unidirectional_left2right;
    const dnnl::primitive_attr attributes = BoundPrimitive::attributes();
    const auto engine = m_onednn.engine.get();

    dnnl_primitive_desc_t made = nullptr;
    dnnl_status_t status = dnnl_success;
    if (!backward) {
        const auto kind = m_workload.training ? dnnl_forward_training : dnnl_forward_inference;
        status =
            m_lstm ? dnnl_lstm_forward_primitive_desc_create(&made, engine, kind, way, x, h, c, w, r, nullptr,
                                                             nullptr, bias, y, h, c, 0, attributes.get())
            : m_gru ? dnnl_lbr_gru_forward_primitive_desc_create(&made, engine, kind, way, x, h, w, r, bias,
                                                                 y, h, 0, attributes.get())
                    : dnnl_vanilla_rnn_forward_primitive_desc_create(&made, engine, kind, dnnl_eltwise_tanh,
                                                                     way, x, h, w, r, bias, y, h, 0, 0, 0,
                                                                     attributes.get());
    } else {
        const auto dx = of(DNNL_ARG_DIFF_SRC_LAYER), dy = of(DNNL_ARG_DIFF_DST_LAYER),
                   dh = of(DNNL_ARG_DIFF_SRC_ITER);
        const auto dw = any(DNNL_ARG_WEIGHTS_LAYER, Type::f32), dr = any(DNNL_ARG_WEIGHTS_ITER, Type::f32);
        const unsigned flags = dnnl_rnn_flags_diff_weights_overwrite;
        const auto hint = stage.forward.get();
        status = m_lstm ? dnnl_lstm_backward_primitive_desc_create(&made, engine, dnnl_backward, way, x, h, c,
                                                                   w, r, nullptr, nullptr, bias, y, h, c, dx,
                                                                   dh, dh, dw, dr, nullptr, nullptr, bias, dy,
                                                                   dh, dh, flags, hint, attributes.get())
                 : m_gru ? dnnl_lbr_gru_backward_primitive_desc_create(
                               &made, engine, dnnl_backward, way, x, h, w, r, bias, y, h, dx, dh, dw, dr,
                               bias, dy, dh, flags, hint, attributes.get())
                         : dnnl_vanilla_rnn_backward_primitive_desc_create(
                               &made, engine, dnnl_backward, dnnl_eltwise_tanh, way, x, h, w, r, bias, y, h,
                               dx, dh, dw, dr, bias, dy, dh, flags, 0, 0, hint, attributes.get());
    }
    dnnl::error::wrap_c_api(status, "oneDNN lacks this recurrent primitive");
    dnnl::primitive_desc description;
    description.reset(made);
    return description;
}

void OnednnRnn::add_forward(uint32_t first_layer) {
    Stage stage{first_layer, {}, {}};
    Arguments& arguments = stage.arguments;
    arguments[DNNL_ARG_SRC_LAYER] = m_stages.empty() ? imported(X, stage, m_method.type)
                                                     : m_stages.back().arguments.at(DNNL_ARG_DST_LAYER);
    arguments[DNNL_ARG_DST_LAYER] = imported(Y, stage, m_method.type);
    arguments[DNNL_ARG_SRC_ITER] = imported(HX, stage, m_method.type);
    arguments[DNNL_ARG_DST_ITER] = imported(HX, stage, m_method.type);
    if (m_lstm) {
        arguments[DNNL_ARG_SRC_ITER_C] = imported(CX, stage, Type::f32);
        arguments[DNNL_ARG_DST_ITER_C] = imported(CX, stage, Type::f32);
    }
    const Weights weights = plain_weights(stage);
    for_each_block(stage, m_flat.data(), weights, [](std::span<float> ours, float* theirs) {
        std::transform(ours.begin(), ours.end(), theirs, theirs, std::plus<>());
    });
    for (size_t i = 0; i < weights.size(); ++i) arguments[kWeightNames[i]] = weights[i];

    stage.forward = describe(stage, false);
    if (m_workload.training)
        arguments[DNNL_ARG_WORKSPACE] = {stage.forward.workspace_desc(), m_onednn.engine};
    m_calls.emplace_back(m_onednn, stage.forward, with_weights_for(stage.forward, arguments));
    m_stages.push_back(stage);
}

void OnednnRnn::add_backward(Stage& stage, const Stage* above) {
    Arguments& arguments = stage.arguments;
    const auto gradient_like = [&](int name) {
        return dnnl::memory(plain(arguments.at(name).get_desc().get_dims(), Type::f32), m_onednn.engine);
    };
    arguments[DNNL_ARG_DIFF_DST_LAYER] =
        above == nullptr ? imported(DY, stage, Type::f32) : above->arguments.at(DNNL_ARG_DIFF_SRC_LAYER);
    arguments[DNNL_ARG_DIFF_SRC_LAYER] = gradient_like(DNNL_ARG_SRC_LAYER);
    arguments[DNNL_ARG_DIFF_DST_ITER] = imported(DHY, stage, Type::f32);
    arguments[DNNL_ARG_DIFF_SRC_ITER] = gradient_like(DNNL_ARG_SRC_ITER);
    if (m_lstm) {
        arguments[DNNL_ARG_DIFF_DST_ITER_C] = imported(DCY, stage, Type::f32);
        arguments[DNNL_ARG_DIFF_SRC_ITER_C] = gradient_like(DNNL_ARG_SRC_ITER_C);
    }
    const dnnl::primitive_desc backward = describe(stage, true);
    for (const int name : kGradientNames)
        arguments[name] = {backward.query_md(dnnl::query::exec_arg_md, name), m_onednn.engine};
    m_calls.emplace_back(m_onednn, backward, with_weights_for(backward, arguments));
}

OnednnRnn::Arguments OnednnRnn::with_weights_for(const dnnl::primitive_desc& pass,
                                                 Arguments arguments) const {
    for (const int name : kWeightNames)
        arguments[name] = m_onednn.converted(arguments[name], pass.query_md(dnnl::query::exec_arg_md, name));
    return arguments;
}

void OnednnRnn::run() const {
    for (const BoundPrimitive& call : m_calls) call.run();
}

RecurrentRun::Tensors OnednnRnn::results() {
    RecurrentRun::Tensors tensors;
    const auto place_of = [&](Role role) {
        if (!tensors.contains(role)) tensors[role] = {m_handle, {m_given[role].layout, dtype::Float32()}};
        return tensors[role].view().ptr<float>();
    };
    const auto gather = [&](Role role, const Stage& stage, int name, size_t position) {
        if (!stage.arguments.contains(name)) return;
        const dnnl::memory& theirs = stage.arguments.at(name);
        const dnnl::memory wide = m_onednn.converted(theirs, plain(theirs.get_desc().get_dims(), Type::f32));
        const size_t count = wide.get_desc().get_size() / sizeof(float);
        std::copy_n(floats_of(wide), count, place_of(role) + position * count);
    };
    gather(Y, m_stages.back(), DNNL_ARG_DST_LAYER, 0);
    gather(DX, m_stages.front(), DNNL_ARG_DIFF_SRC_LAYER, 0);
    for (size_t index = 0; index < m_stages.size(); ++index) {
        const Stage& stage = m_stages[index];
        for (const auto& [role, name] : {std::pair{HY, DNNL_ARG_DST_ITER},
                                         {CY, DNNL_ARG_DST_ITER_C},
                                         {DHX, DNNL_ARG_DIFF_SRC_ITER},
                                         {DCX, DNNL_ARG_DIFF_SRC_ITER_C}}) {
            gather(role, stage, name, index);
        }
        if (!m_workload.training) continue;
        Weights gradients = plain_weights(stage);
        for (size_t i = 0; i < gradients.size(); ++i)
            gradients[i] = m_onednn.converted(stage.arguments.at(kGradientNames[i]), gradients[i].get_desc());
        for_each_block(stage, place_of(DWEIGHTS), gradients, [](std::span<float> ours, float* theirs) {
            std::copy_n(theirs, ours.size(), ours.begin());
        });
    }
    return tensors;
}

size_t OnednnRnn::scratch_bytes() const {
    size_t scratch = 0, reserve = 0;
    for (const BoundPrimitive& call : m_calls) scratch = std::max(scratch, call.scratch_bytes());
    for (const Stage& stage : m_stages) reserve += stage.forward.workspace_desc().get_size();
    return scratch + reserve;
}

}  // namespace rondo::bench
