#include "common/stack/sweep_algorithm.h"
#include "common/stepwise/sweeper.h"
#include "cuda/algorithms.h"
#include "cuda/platform.cuh"

namespace rondo::cuda {
namespace {

using recurrent::Problem;

/// Microseconds: two launches, the slower of the product's arithmetic and its traffic, and the gate kernel.
double step_cost(const Problem& problem, int multiprocessors) {
    constexpr double kLaunches = 4.5;
    constexpr double kUnitsPerMultiprocessor = 300;
    constexpr double kBytesPerMultiprocessor = 22e3;
    const double products_per_multiprocessor =
        problem.dtype.size() == 2 ? 2.2e6 : (problem.tf32 ? 1e6 : 2.3e5);
    const auto weights = static_cast<double>(problem.gates_width() * problem.state_size());
    const auto element = static_cast<double>(problem.dtype.size());
    const double arithmetic =
        weights * static_cast<double>(std::max<int64_t>(problem.batch, 32)) / products_per_multiprocessor;
    const double product = std::max(arithmetic, weights * element / kBytesPerMultiprocessor);
    return kLaunches +
           (product + static_cast<double>(problem.batch * problem.hidden_size) / kUnitsPerMultiprocessor) /
               multiprocessors;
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
                Platform{&m_context}, primitives(), problem, step_cost(problem, m_context.multiprocessors));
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
