#include "naive/equations.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <valarray>

namespace rondo::test {
namespace {

using Vector = std::valarray<double>;
using Kind = param::ActivationKind;

double apply(const param::Activation& f, double x) {
    switch (f.kind) {
        case Kind::RELU: return std::max(x, 0.0);
        case Kind::TANH: return std::tanh(x);
        case Kind::SIGMOID: return 0.5 + 0.5 * std::tanh(x / 2);
        case Kind::AFFINE: return f.alpha * x + f.beta;
        case Kind::LEAKY_RELU: return x >= 0 ? x : f.alpha * x;
        case Kind::THRESHOLDED_RELU: return x > f.alpha ? x : 0;
        case Kind::SCALED_TANH: return f.alpha * std::tanh(f.beta * x);
        case Kind::HARD_SIGMOID: return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
        case Kind::ELU: return x >= 0 ? x : f.alpha * (std::exp(x) - 1);
        case Kind::SOFTSIGN: return x / (1 + std::abs(x));
        case Kind::SOFTPLUS: return std::log(1 + std::exp(x));
        default: return x;
    }
}

Vector part(const Vector& whole, size_t index, size_t size) {
    return whole[std::slice(index * size, size, 1)];
}

Vector times(const Vector& matrix, const Vector& vector) {
    Vector product(matrix.size() / vector.size());
    for (size_t row = 0; row < product.size(); ++row)
        product[row] = Vector(part(matrix, row, vector.size()) * vector).sum();
    return product;
}

Vector normalized(const Vector& values, double eps) {
    const auto count = static_cast<double>(values.size());
    const Vector centred = values - values.sum() / count;
    return centred / std::sqrt(Vector(centred * centred).sum() / count + eps);
}

/// One layer in one direction, which takes its weights from the front of the flat form.
template <class Param>
struct Layer {
    static constexpr bool kLstm = requires(Param param) { param.peephole; };
    static constexpr bool kNorms = std::is_same_v<Param, param::LayerNormLSTM>;
    static constexpr size_t kGates = kLstm ? 4 : (std::is_same_v<Param, param::GRU> ? 3 : 1);

    Param param;
    bool second;
    size_t H;
    Vector W, R, Wb, Rb, projection, peephole, gamma_x, gamma_h, gamma_c, beta_c;

    Layer(const Param& given, bool second_direction, size_t input, size_t state, const double*& flat)
        : param(given), second(second_direction), H(param.hidden_size) {
        const auto take = [&](size_t count, bool present = true) {
            return present ? Vector(std::exchange(flat, flat + count), count) : Vector(count);
        };
        W = take(kGates * H * input);
        R = take(kGates * H * state);
        Wb = take(kGates * H, param.bias);
        Rb = take(kGates * H, param.bias);
        if constexpr (kLstm) {
            projection = take(param.proj_size * H);
            peephole = take(3 * H, param.peephole);
            for (Vector* gamma : {&gamma_x, &gamma_h}) *gamma = take(4 * H, kNorms);
            for (Vector* vector : {&gamma_c, &beta_c}) *vector = take(H, kNorms);
        }
    }

    Vector activated(Vector values, Kind usual, param::Activation first, param::Activation reverse,
                     bool clips = true) const {
        param::Activation f = second && reverse.kind != Kind::DEFAULT ? reverse : first;
        if (f.kind == Kind::DEFAULT) f.kind = usual;
        for (double& value : values)
            value = apply(f, clips ? std::clamp<double>(value, -param.clip, param.clip) : value);
        return values;
    }
    Vector gate(const Vector& values) const {
        return activated(values, Kind::SIGMOID, param.gate_activation, param.reverse_gate_activation);
    }
    Vector candidate(const Vector& values) const {
        return activated(values, Kind::TANH, param.candidate_activation, param.reverse_candidate_activation);
    }

    Vector step(const Vector& x, const Vector& h, Vector& /*c*/) const
        requires(kGates == 1)
    {
        constexpr Kind kByMode[] = {Kind::IDENTITY, Kind::RELU, Kind::TANH, Kind::SIGMOID};
        return activated(times(W, x) + Wb + times(R, h) + Rb, kByMode[static_cast<int>(param.nonlineMode)],
                         param.activation, param.reverse_activation);
    }

    Vector step(const Vector& x, const Vector& h, Vector& /*c*/) const
        requires(kGates == 3)
    {
        const Vector a = times(W, x) + Wb;
        const Vector b = times(R, h) + Rb;
        const Vector r = gate(part(a + b, 0, H));
        const Vector z = gate(part(a + b, 1, H));
        const Vector recurrent =
            param.linear_before_reset ? Vector(r * part(b, 2, H)) : part(times(R, r * h) + Rb, 2, H);
        return (1.0 - z) * candidate(part(a, 2, H) + recurrent) + z * h;
    }

    Vector step(const Vector& x, const Vector& h, Vector& c) const
        requires(kGates == 4)
    {
        Vector a = times(W, x) + times(R, h) + Wb + Rb;
        if constexpr (kNorms)
            a = gamma_x * normalized(times(W, x), param.eps) + gamma_h * normalized(times(R, h), param.eps) +
                Wb + Rb;
        const Vector i = gate(part(a, 0, H) + part(peephole, 0, H) * c);
        const Vector f =
            param.input_forget ? Vector(1.0 - i) : gate(part(a, 1, H) + part(peephole, 1, H) * c);
        c = f * c + i * candidate(part(a, 2, H));
        for (double& value : c) value = std::clamp<double>(value, param.cell_clip_min, param.cell_clip_max);
        Vector shown = c;
        if constexpr (kNorms) shown = gamma_c * normalized(c, param.eps) + beta_c;
        const Vector m =
            gate(part(a, 3, H) + part(peephole, 2, H) * c) *
            activated(shown, Kind::TANH, param.cell_activation, param.reverse_cell_activation, false);
        return param.proj_size != 0 ? times(projection, m) : m;
    }
};

/// A tensor as lines of its last axis.
struct Lines {
    size_t width;
    Vector all;

    Lines(size_t count, size_t line_width, const HostTensor& from = {})
        : width(line_width),
          all(from.values.empty() ? Vector(count * width) : Vector(from.values.data(), from.values.size())) {}
    HostTensor tensor() const { return {{all.size()}, dtype::Float64(), {std::begin(all), std::end(all)}}; }
    Vector get(size_t line) const { return part(all, line, width); }
    void set(size_t line, const Vector& values) { all[std::slice(line * width, width, 1)] = values; }
};

template <class Param>
class Stack {
public:
    Stack(const Scenario& scenario, const Param& param)
        : m_scenario(scenario),
          m_param(param),
          T(input(X).shape[0]),
          N(input(X).shape[1]),
          D(param.bidirectional ? 2 : 1),
          P(state_size(param)),
          m_h(param.num_layers * D * N, P, input(HX)),
          m_c(param.num_layers * D * N, param.hidden_size, input(CX)) {}

    Values run() {
        const bool sums = m_param.merge == param::MergeMode::SUM;
        const double* flat = m_scenario.inputs.at(WEIGHTS).values.data();
        Lines x(T * N, input(X).shape[2], input(X));
        for (size_t layer = 0; layer < m_param.num_layers; ++layer) {
            Lines y(T * N, sums ? P : D * P);
            for (size_t direction = 0; direction < D; ++direction) {
                const Layer<Param> weights(m_param, direction == 1, x.width, P, flat);
                for (size_t row = 0; row < N; ++row)
                    sweep(weights, layer * D + direction, row, x, y, sums ? 0 : direction * P);
            }
            x = y;
        }
        return {{Y, x.tensor()}, {HY, m_h.tensor()}, {CY, m_c.tensor()}};
    }

private:
    static size_t state_size(const Param& param) {
        if constexpr (Layer<Param>::kLstm) return param.proj_size != 0 ? param.proj_size : param.hidden_size;
        return param.hidden_size;
    }
    HostTensor input(Role role) const {
        return m_scenario.inputs.contains(role) ? m_scenario.inputs.at(role) : HostTensor{};
    }

    void sweep(const Layer<Param>& layer, size_t index, size_t row, const Lines& x, Lines& y, size_t column) {
        const size_t length =
            m_scenario.lengths.values.empty() ? T : static_cast<size_t>(m_scenario.lengths.values[row]);
        const bool reverse = m_param.reverse || layer.second;
        const std::vector<double>& mask = m_scenario.zoneout_mask.values;
        Vector h = m_h.get(index * N + row);
        Vector c = m_c.get(index * N + row);
        for (size_t step = 0; step < length; ++step) {
            const size_t t = reverse ? length - 1 - step : step;
            const size_t cut = reverse ? t + 1 : t;
            if (!m_scenario.resets.values.empty() && cut < length &&
                m_scenario.resets.values[cut * N + row] != 0) {
                h = 0;
                c = 0;
            }
            const Vector update = mask.empty() ? Vector(1.0 - m_param.zoneout, P)
                                               : Vector(&mask[((index * T + t) * N + row) * P], P);
            h = h + update * (layer.step(x.get(t * N + row), h, c) - h);
            y.all[std::slice((t * N + row) * y.width + column, P, 1)] += h;
        }
        m_h.set(index * N + row, h);
        m_c.set(index * N + row, c);
    }

    const Scenario& m_scenario;
    Param m_param;
    size_t T, N, D, P;
    Lines m_h, m_c;
};

}  // namespace

Values forward_by_the_equations(const Scenario& scenario) {
    Values results;
    AnyParam any = scenario.param;
    edit(any, [&](const auto& param) { results = Stack(scenario, param).run(); });
    return results;
}

}  // namespace rondo::test
