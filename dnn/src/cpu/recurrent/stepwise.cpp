#include "common/stack/sweep_algorithm.h"
#include "common/stepwise/sweeper.h"
#include "cpu/platform.h"
#include "cpu/recurrent/algorithms.h"

namespace rondo::cpu {
namespace {

using recurrent::Problem;

class Stepwise final : public recurrent::SweepAlgorithm {
public:
    Stepwise(Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {}

    const char* name() const override { return "stepwise"; }

private:
    Offer offer(const Problem& problem) const override {
        return {problem.dtype == dtype::Float64() ? sweeper<double>(problem) : sweeper<float>(problem),
                recurrent::Schedule::within_budget(problem, real_dtype(problem.dtype), 1)};
    }

    template <class Real>
    std::unique_ptr<recurrent::Sweeper> sweeper(const Problem& problem) const {
        const auto gates = static_cast<double>(problem.batch * problem.gates_width());
        const auto bytes = static_cast<double>(problem.gates_width() * problem.state_size() * sizeof(Real));
        const double alone = m_context.multiply_time(gates * static_cast<double>(problem.state_size())) +
                             m_context.read_time(bytes, bytes) + gates * Platform::kElementCost;
        return std::make_unique<recurrent::stepwise::StepwiseSweeper<Platform, Real>>(
            Platform{&m_context}, primitives(), problem, alone / m_context.threads.worth(alone / 2));
    }

    Context& m_context;
};

}  // namespace

std::unique_ptr<recurrent::RecurrentAlgorithm> make_stepwise(Context& context, Primitives& primitives) {
    return std::make_unique<Stepwise>(context, primitives);
}

}  // namespace rondo::cpu
