#include "common/stack/sweep_algorithm.h"
#include "common/stepwise/sweeper.h"
#include "cuda/algorithms.h"
#include "cuda/platform.cuh"

namespace rondo::cuda {
namespace {

using recurrent::Problem;

/// Microseconds for a step's product, with the launches of that and of the gate kernel. Fitted on an H200.
double step_product_cost(const Problem& problem, const Primitives& primitives) {
    constexpr double kLaunches = 5.8;
    // With the product left in shares: for 16 bits, and for 32.
    constexpr double kShareLaunches[] = {6, 7.4}, kShareFactors[] = {0.69, 0.85};
    // A product of few rows is as slow as its depth.
    constexpr double kDepthByte = 3e-4;
    constexpr int64_t kMostUnsplitDepth = 2048;
    Matmul product{
        problem.batch, problem.gates_width(), problem.state_size(), {.dtype = problem.dtype.enumv()}};
    product.tf32 = problem.tf32;
    if (problem.backward) std::swap(product.n, product.k);
    if (problem.backward && problem.steps > 1) {
        const size_t width = problem.dtype.size() == 2 ? 0 : 1;
        if (const auto cost = primitives.groups()->cost_in_shares(product))
            return kShareLaunches[width] + kShareFactors[width] * *cost;
    }
    const auto depth = static_cast<double>(problem.dtype.size(std::min(product.k, kMostUnsplitDepth)));
    return kLaunches + primitives.matmul_cost(product) + (problem.backward ? 2 : 1) * kDepthByte * depth;
}

double gates_cost(const Problem& problem, int multiprocessors) {
    constexpr double kValuesPerMultiprocessor = 3600, kNormUnits = 500;
    // The values beside the gates that a unit reads or writes.
    constexpr double kOtherValues = 5.3;
    const double passes = problem.backward ? 2 : 1;
    const bool has_norms = problem.cell == recurrent::CellKind::LAYER_NORM_LSTM;
    const auto hidden = static_cast<double>(problem.hidden_size);
    const double values = static_cast<double>(problem.batch) * hidden *
                          (problem.shape().gates + kOtherValues) * (has_norms ? 2 : 1);
    return values / (kValuesPerMultiprocessor * multiprocessors) +
           (has_norms ? 1.2 * passes * (1 + hidden / kNormUnits) : 0);
}

class Stepwise final : public recurrent::SweepAlgorithm {
public:
    Stepwise(const Context& context, Primitives& primitives)
        : SweepAlgorithm(primitives), m_context(context) {}

    const char* name() const override { return "stepwise"; }

private:
    Offer offer(const Problem& problem) const override {
        Offer result{nullptr, recurrent::Schedule::within_budget(problem, problem.dtype, 1)};
        with_float_type<Platform>(problem.dtype.enumv(), [&]<class T>(std::type_identity<T>) {
            constexpr int kWide = sizeof(T) <= sizeof(float) ? 4 : 1;
            result.sweeper = std::make_unique<recurrent::stepwise::StepwiseSweeper<Platform, T, kWide>>(
                Platform{&m_context}, primitives(), problem,
                step_product_cost(problem, primitives()) + gates_cost(problem, m_context.multiprocessors));
        });
        return result;
    }

    const Context& m_context;
};

}  // namespace

std::unique_ptr<recurrent::RecurrentAlgorithm> make_stepwise(const Context& context, Primitives& primitives) {
    return std::make_unique<Stepwise>(context, primitives);
}

}  // namespace rondo::cuda
