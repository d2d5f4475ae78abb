#include "bench/random_shapes.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <initializer_list>

#include "harness/tensor.h"

namespace rondo::bench {
namespace {

/// The standard's distributions differ between libraries; its engines do not.
class Dice {
public:
    explicit Dice(uint64_t seed) : m_engine(seed) {}

    uint32_t log_uniform(double least, double most) {
        const double fraction = static_cast<double>(m_engine() >> 11) * 0x1p-53;
        return static_cast<uint32_t>(least * std::pow((most + 1) / least, fraction));
    }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[m_engine() % choices.size()];
    }

private:
    harness::Random m_engine;
};

/// The longest sequence that keeps a call to milliseconds and its reserve to a few hundred megabytes.
double most_steps(const Shape& shape) {
    constexpr double kMostLayerSteps = 1500, kMostStates = 2e7, kMostTermsPerGate = 2e10;
    const double states = 1.0 * shape.batch * shape.hidden * shape.layers * shape.directions;
    const double terms = states * (shape.input + shape.hidden);
    return std::max(
        1.0, std::min({kMostLayerSteps / shape.layers, kMostStates / states, kMostTermsPerGate / terms}));
}

Shape draw(Dice& dice) {
    Shape shape{};
    shape.cell = dice.one_of({"lstm", "lstm", "gru", "gru", "rnn"});
    shape.hidden = dice.log_uniform(16, 1500);
    shape.batch = dice.log_uniform(1, 2000);
    shape.input = dice.one_of({shape.hidden, dice.log_uniform(8, 1024)});
    shape.layers = dice.one_of({1U, 1U, 1U, 2U, 2U, 3U});
    shape.directions = dice.one_of({1U, 1U, 2U});
    const double most = std::floor(most_steps(shape));
    shape.steps = dice.one_of({dice.log_uniform(1, most), dice.log_uniform(std::ceil(most / 8), most)});
    shape.name = std::format("{}_{}x{}x{}x{}_{}x{}", shape.cell, shape.steps, shape.batch, shape.input,
                             shape.hidden, shape.layers, shape.directions);
    return shape;
}

}  // namespace

std::vector<Shape> random_shapes(uint32_t count, uint64_t seed) {
    Dice dice(seed);
    std::vector<Shape> shapes(count);
    for (Shape& shape : shapes) shape = draw(dice);
    return shapes;
}

}  // namespace rondo::bench
