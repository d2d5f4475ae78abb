#include "common/draw.h"

namespace rondo::test {
namespace {

using param::Activation;
using Kind = param::ActivationKind;

class Drawer {
public:
    Drawer(Random& random, DrawLimits limits, DType dtype, bool tf32)
        : m_random(random),
          m_limits(limits),
          m_dtype(dtype),
          m_tf32(tf32),
          m_exact(dtype.size() >= 4 && !tf32) {}

    Scenario sequence() {
        m_training = chance(70);
        AnyParam any = draw_operator();
        Sizes sizes{between(1, m_limits.steps), between(1, m_limits.batch), width()};
        edit(any, [&](auto& param) {
            draw_stack(param);
            draw_cell(param);
        });
        if (auto* norm = std::get_if<param::LayerNormLSTM>(&any)) condition(*norm, sizes);
        Scenario scenario = random_scenario(any, sizes, m_dtype, m_random);
        draw_extras(scenario, sizes);
        draw_usage(scenario, {Y, HY, CY, DX, DHX, DCX, DWEIGHTS});
        scenario.placement.batch_first = chance(25);
        scenario.placement.separate_weights = chance(30);
        scenario.placement.prepared = !m_training && chance(40);
        return scenario;
    }

    Scenario single_step() {
        m_training = chance(70);
        AnyParam any =
            pick<AnyParam>({param::RNNCell{nonlinearity()}, param::GRUCell{chance(50)}, param::LSTMCell{}});
        if (m_tf32) std::visit([](auto& param) { param.compute_mode = param::ComputeMode::TF32; }, any);
        const Sizes sizes{1, between(1, m_limits.batch), width(), width()};
        Scenario scenario = random_scenario(any, sizes, m_dtype, m_random);
        scenario.with_backward = m_training;
        for (const Role role : {BIAS_IH, BIAS_HH}) {
            const size_t gates = scenario.inputs[role].shape[0];
            scenario.inputs[role] = HostTensor::uniform(
                pick<TensorShape>({{gates}, {1, gates}, {sizes.batch, gates}}), m_dtype, 0.3, m_random);
            if (chance(15)) scenario.inputs.erase(role);
        }
        draw_usage(scenario, {GATES, GATES, DX, DHX, DCX, DWEIGHT_IH, DWEIGHT_HH, DBIAS_IH, DBIAS_HH});
        return scenario;
    }

private:
    uint32_t between(uint32_t least, uint32_t most) { return least + m_random() % (most - least + 1); }
    bool chance(uint32_t percent) { return between(0, 99) < percent; }
    bool rarely() { return !m_limits.common_options_only && chance(25); }
    bool allows_kinks() const { return m_exact || !m_training; }
    uint32_t width() {
        return m_limits.width >= 8 && chance(35) ? 8 * between(1, m_limits.width / 8)
                                                 : between(1, m_limits.width);
    }

    template <class T>
    T pick(const std::vector<T>& choices) {
        return choices[m_random() % choices.size()];
    }

    param::NonlineMode nonlinearity() {
        using enum param::NonlineMode;
        return pick<param::NonlineMode>({IDENTITY, allows_kinks() ? RELU : TANH, TANH, SIGMOID});
    }

    AnyParam draw_operator() {
        if (m_limits.common_options_only)
            return pick<AnyParam>({param::RNN{}, param::GRU{}, param::LSTM{}, param::LSTM{}});
        return pick<AnyParam>({param::RNN{}, param::GRU{}, param::GRU{.linear_before_reset = false},
                               param::LSTM{}, param::LayerNormLSTM{}});
    }

    void draw_stack(auto& param) {
        param.hidden_size = width();
        param.num_layers = between(1, m_limits.layers);
        param.bias = chance(80);
        param.bidirectional = chance(40);
        param.reverse = !param.bidirectional && chance(25);
        param.merge = param.bidirectional && chance(40) ? param::MergeMode::SUM : param::MergeMode::CONCAT;
        param.dropout = chance(25) ? 0.3F : 0;
        param.zoneout = chance(25) ? 0.2F : 0;
        param.fwd_mode = m_training ? param::FwdMode::TRAINING : param::FwdMode::INFERENCE;
        param.mask_mode = chance(75) ? param::MaskMode::FOLLOW_FWD_MODE
                                     : (m_training ? param::MaskMode::NONE : param::MaskMode::DRAW);
        if (m_tf32) param.compute_mode = param::ComputeMode::TF32;
        if (allows_kinks() && rarely()) param.clip = 0.7F;
    }

    /// Gates stay bounded, so that the state cannot explode.
    Activation activation(bool gate) {
        std::vector<Activation> choices{
            {Kind::SIGMOID}, {Kind::SOFTSIGN}, {Kind::TANH}, {Kind::SCALED_TANH, 0.8F, 1.3F}};
        if (allows_kinks()) choices.push_back({Kind::HARD_SIGMOID, 0.7F, 0.5F});
        if (!gate)
            choices.insert(choices.end(),
                           {{Kind::IDENTITY}, {Kind::AFFINE, 0.6F, 0.1F}, {Kind::ELU, 1}, {Kind::SOFTPLUS}});
        if (!gate && allows_kinks())
            choices.insert(choices.end(), {{Kind::RELU}, {Kind::LEAKY_RELU, 0.1F}, {Kind::ELU, 0.5F}});
        if (!gate && m_exact) choices.push_back({Kind::THRESHOLDED_RELU, 0.2F});
        return pick(choices);
    }

    void draw_activation(bool gate, bool bidirectional, Activation& first, Activation& second) {
        if (rarely()) first = activation(gate);
        if (bidirectional && rarely()) second = activation(gate);
    }

    void draw_cell(param::RNN& param) {
        draw_activation(false, param.bidirectional, param.activation, param.reverse_activation);
        if (param.activation.kind == Kind::DEFAULT) param.nonlineMode = nonlinearity();
    }

    void draw_cell(auto& param) {
        draw_activation(true, param.bidirectional, param.gate_activation, param.reverse_gate_activation);
        draw_activation(false, param.bidirectional, param.candidate_activation,
                        param.reverse_candidate_activation);
        if constexpr (requires { param.peephole; }) {
            draw_activation(false, param.bidirectional, param.cell_activation, param.reverse_cell_activation);
            if (rarely()) param.proj_size = width();
            param.peephole = rarely();
            param.input_forget = rarely();
            if (allows_kinks() && rarely()) {
                param.cell_clip_min = -0.4F;
                param.cell_clip_max = 0.6F;
            }
        }
    }

    /// LayerNormLSTM is chaotic: it magnifies rounding with every step and layer, most in narrow norms.
    void condition(param::LayerNormLSTM& param, Sizes& sizes) const {
        param.hidden_size = std::max(param.hidden_size, std::min(m_limits.width, 16U));
        sizes.steps = std::min<size_t>(sizes.steps, m_dtype == dtype::Float64() ? 4 : 2);
        if (param.proj_size != 0) param.proj_size = std::max(param.proj_size, std::min(m_limits.width, 8U));
        sizes.input = std::max<size_t>(sizes.input, std::min(m_limits.width, 8U));
        if (!m_exact) param.num_layers = 1;
    }

    HostTensor flags(const TensorShape& shape, DType dtype, uint32_t percent) {
        std::vector<double> values(shape.total_nr_elems());
        for (double& value : values) value = chance(percent) ? 1 : 0;
        return {shape, dtype, values};
    }

    void draw_extras(Scenario& scenario, Sizes sizes) {
        if (chance(40)) {
            std::vector<double> lengths(sizes.batch);
            for (double& length : lengths) length = between(0, sizes.steps);
            scenario.lengths = {{sizes.batch}, dtype::Int32(), lengths};
        }
        if (chance(25))
            scenario.resets =
                flags({sizes.steps, sizes.batch}, chance(50) ? DType(dtype::Bool()) : dtype::Uint8(), 25);
        edit(scenario.param, [&](auto& param) {
            if (!chance(15)) return;
            param.mask_mode = param::MaskMode::DRAW;
            const TensorShape& state = scenario.inputs[HX].shape;
            scenario.zoneout_mask = flags({state[0], sizes.steps, state[1], state[2]}, m_dtype, 70);
        });
    }

    void draw_usage(Scenario& scenario, std::initializer_list<Role> optional_outputs) {
        const bool wide_states = m_dtype.size() == 2 && chance(30);
        for (const Role role : {HX, CX, DHY, DCY, DY}) {
            if (wide_states && role != DY && scenario.inputs.contains(role))
                scenario.inputs[role].dtype = dtype::Float32();
            if (chance(role == DY ? 8 : 20)) scenario.inputs.erase(role);
        }
        for (const Role role : optional_outputs) {
            if (chance(role == GATES ? 25 : 10)) scenario.unwanted.insert(role);
        }
        scenario.placement.misaligned = chance(20);
        scenario.placement.in_place = !m_training && chance(40);
    }

    Random& m_random;
    DrawLimits m_limits;
    DType m_dtype;
    bool m_tf32, m_exact;
    bool m_training = true;
};

}  // namespace

Scenario draw_sequence(Random& random, DrawLimits limits, DType dtype, bool tf32) {
    return Drawer(random, limits, dtype, tf32).sequence();
}
Scenario draw_single_step(Random& random, DrawLimits limits, DType dtype, bool tf32) {
    return Drawer(random, limits, dtype, tf32).single_step();
}

Scenario random_scenario(AnyParam param, Sizes sizes, NumberFormat format, Random& random) {
    if (format.tf32) std::visit([](auto& fields) { fields.compute_mode = param::ComputeMode::TF32; }, param);
    return harness::random_scenario(param, sizes, format.dtype, random);
}

void check_draws(Checker& checker, int count, DrawLimits limits, uint32_t first_seed,
                 const std::vector<NumberFormat>& formats, decltype(draw_sequence) draw) {
    for (int index = 0; index < count; ++index) {
        SCOPED_TRACE("seed " + std::to_string(first_seed + index));
        Random random(first_seed + index);
        const NumberFormat format = formats[index % formats.size()];
        checker.in_chunks(index % 3 == 0).check(draw(random, limits, format.dtype, format.tf32));
    }
}

}  // namespace rondo::test
