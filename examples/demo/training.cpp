// Trains an LSTM to predict the next sample of a sine wave, then runs it one sample at a time.
// Its first unit is the prediction, so the model needs no other layer. The loss and Adam run on the host.
#include <cmath>
#include <print>

#include "examples/demo/demo.h"
#include "harness/tensor.h"

namespace rondo::demo {
namespace {

using harness::HostTensor;
using harness::Tensor;

constexpr size_t kSteps = 32;
constexpr size_t kBatch = 32;
constexpr uint32_t kHidden = 32;
/// A wave's frequency cannot be known from its first samples, so they do not count.
constexpr size_t kWarmUp = 4;
constexpr DType kFloat = dtype::Float32();

double wave(double frequency, double phase, size_t step) {
    return 0.6 * std::sin(phase + frequency * static_cast<double>(step));
}

class Adam {
public:
    explicit Adam(size_t count) : m_mean(count), m_square(count) {}

    void update(std::vector<double>& weights, const std::vector<double>& gradient) {
        constexpr double kRate = 0.01, kMeanDecay = 0.9, kSquareDecay = 0.999;
        ++m_updates;
        const double rate =
            kRate * std::sqrt(1 - std::pow(kSquareDecay, m_updates)) / (1 - std::pow(kMeanDecay, m_updates));
        for (size_t i = 0; i < weights.size(); ++i) {
            m_mean[i] = std::lerp(gradient[i], m_mean[i], kMeanDecay);
            m_square[i] = std::lerp(gradient[i] * gradient[i], m_square[i], kSquareDecay);
            weights[i] -= rate * m_mean[i] / (std::sqrt(m_square[i]) + 1e-8);
        }
    }

private:
    std::vector<double> m_mean, m_square;
    int m_updates = 0;
};

class Trainer {
public:
    explicit Trainer(Handle& handle)
        : m_forward(handle.create_operator<LSTM>()),
          m_backward(handle.create_operator<LSTMBackward>()),
          m_x(handle, TensorLayout({kSteps, kBatch, 1}, kFloat)) {
        m_forward->param() = m_backward->param() = {.hidden_size = kHidden};
        const TensorLayout& x = m_x.layout();
        const TensorLayout weights = m_forward->deduce_weight_layout(x);
        TensorLayout y, hy, cy, reserve;
        m_forward->deduce_layout(x, {}, {}, weights, y, hy, cy, reserve);
        // The states are absent, so zero, and of the outputs only y and the weights' gradient are wanted.
        m_workspace = harness::make_bytes(
            handle, std::max(m_forward->get_workspace_in_bytes(x, {}, {}, weights, y, {}, {}, reserve),
                             m_backward->get_workspace_in_bytes(x, y, {}, {}, y, {}, {}, weights, reserve, {},
                                                                {}, {}, weights)));
        m_y = {handle, y};
        m_dy = {handle, y};
        m_reserve = {handle, reserve};
        m_dweights = {handle, weights};
        m_weights = {handle, HostTensor::uniform(weights, kFloat, 1 / std::sqrt(kHidden), m_random)};
        m_adam = Adam(weights.total_nr_elems());
    }

    /// One batch and one update. Returns the mean squared error.
    double train() {
        const std::vector<double> samples = draw_waves();
        m_x.write(std::span(samples).first(kSteps * kBatch));
        m_forward->exec(m_x.view(), {}, {}, m_weights.view(), m_y.view(), {}, {}, m_reserve.view(),
                        m_workspace.workspace());

        const std::vector<double> y = m_y.read().values;
        std::vector<double> dy(y.size());
        constexpr double kShare = 1.0 / ((kSteps - kWarmUp) * kBatch);
        double loss = 0;
        for (size_t i = kWarmUp * kBatch; i < kSteps * kBatch; ++i) {
            const double miss = y[i * kHidden] - samples[i + kBatch];
            loss += kShare * miss * miss;
            dy[i * kHidden] = 2 * kShare * miss;
        }
        m_dy.write(dy);
        m_backward->exec(m_x.view(), m_y.view(), {}, {}, m_dy.view(), {}, {}, m_weights.view(),
                         m_reserve.view(), {}, {}, {}, m_dweights.view(), m_workspace.workspace());

        std::vector<double> weights = m_weights.read().values;
        m_adam.update(weights, m_dweights.read().values);
        m_weights.write(weights);
        return loss;
    }

    LayerWeights weights() const { return m_forward->split_weights(m_x.layout(), m_weights.view()).front(); }

private:
    /// [kSteps + 1, kBatch]
    std::vector<double> draw_waves() {
        std::vector<double> samples((kSteps + 1) * kBatch);
        for (size_t row = 0; row < kBatch; ++row) {
            const double frequency = std::uniform_real_distribution(0.3, 1.2)(m_random);
            const double phase = std::uniform_real_distribution(0.0, 6.28)(m_random);
            for (size_t step = 0; step <= kSteps; ++step)
                samples[step * kBatch + row] = wave(frequency, phase, step);
        }
        return samples;
    }

    harness::Random m_random{1};
    std::unique_ptr<LSTM> m_forward;
    std::unique_ptr<LSTMBackward> m_backward;
    Tensor m_x, m_y, m_dy, m_weights, m_dweights, m_reserve, m_workspace;
    Adam m_adam{0};
};

/// Returns the worst miss after the warm-up.
double stream(Handle& handle, const LayerWeights& w) {
    const auto cell = handle.create_operator<LSTMCell>();
    Tensor x(handle, TensorLayout({1, 1}, kFloat));
    const HostTensor zeros({1, kHidden}, kFloat, {0});
    const Tensor h(handle, zeros), c(handle, zeros);
    const Tensor workspace = harness::make_bytes(
        handle, cell->get_workspace_in_bytes(x.layout(), w.weight_ih.layout, w.bias_ih.layout, h.layout(),
                                             w.weight_hh.layout, w.bias_hh.layout, c.layout(), h.layout(),
                                             c.layout(), {}));
    double worst = 0;
    for (size_t step = 0; step < kWarmUp + 6; ++step) {
        const double sample = wave(0.8, 1, step), next = wave(0.8, 1, step + 1);
        x.write({&sample, 1});
        // The new states overwrite the old.
        cell->exec(x.view(), w.weight_ih, w.bias_ih, h.view(), w.weight_hh, w.bias_hh, c.view(), h.view(),
                   c.view(), {}, workspace.workspace());
        if (step < kWarmUp) continue;
        const double predicted = h.read().values.front();
        std::println("  step {}  predicts {:+.3f}  next sample {:+.3f}", step, predicted, next);
        worst = std::max(worst, std::abs(predicted - next));
    }
    return worst;
}

}  // namespace

bool train_and_stream(Handle& handle) {
    constexpr int kUpdates = 400;
    std::println("\nTraining an LSTM to predict the next sample of a sine wave:");
    Trainer trainer(handle);
    const double first_loss = trainer.train();
    double loss = first_loss;
    for (int update = 0; update <= kUpdates; ++update, loss = trainer.train()) {
        if (update % 50 == 0) std::println("  update {:>3}  loss {:.5f}", update, loss);
    }
    std::println("\nThe same weights, one sample at a time through LSTMCell:");
    return stream(handle, trainer.weights()) < 0.1 && loss < first_loss / 20;
}

}  // namespace rondo::demo
