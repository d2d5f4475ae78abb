#include "common/factories.h"

#include "common/elemwise/pack_loop.h"
#include "common/host_memory.h"
#include "common/matrix_mul/two_pass.h"
#include "common/stack/sweep_algorithm.h"
#include "common/stepwise/sweeper.h"
#include "naive/layer_norm.h"
#include "naive/primitives.h"

namespace rondo {
namespace naive {
namespace {

constexpr double kProductsPerMicrosecond = 5e3;
constexpr double kBytesPerMicrosecond = 1e3;

class Reference final : public recurrent::SweepAlgorithm {
public:
    using SweepAlgorithm::SweepAlgorithm;

    const char* name() const override { return "reference"; }

private:
    Offer offer(const recurrent::Problem& problem) const override {
        const auto products =
            static_cast<double>(problem.batch * problem.gates_width() * problem.state_size());
        using Sweeper = recurrent::stepwise::StepwiseSweeper<Platform, double>;
        return {
            std::make_unique<Sweeper>(Platform{}, primitives(), problem, products / kProductsPerMicrosecond),
            recurrent::Schedule::within_budget(problem, dtype::Float64(), 1)};
    }
};

class NaiveBackend final : public Backend {
public:
    NaiveBackend() {
        tables.recurrent.add(std::make_unique<Reference>(m_primitives));
        tables.layer_norm.add(make_layer_norm());
        tables.layer_norm_backward.add(make_layer_norm_backward());
        tables.matrix_mul.add(matrix_mul::make_two_pass("reference", m_primitives,
                                                        {kProductsPerMicrosecond, kBytesPerMicrosecond},
                                                        matrix_mul::epilogue_pass<double>(Platform{})));
        tables.elemwise.add(elemwise::make_pack_loop<double>("reference", Platform{}, kBytesPerMicrosecond));
    }

    const char* name() const override { return "naive"; }
    bool uses_host_memory() const override { return true; }
    const char* misplacement(const void* pointer) const override { return host_misplacement(pointer); }
    Primitives& primitives() override { return m_primitives; }

private:
    NaivePrimitives m_primitives;
};

}  // namespace
}  // namespace naive

std::unique_ptr<Backend> make_naive_backend() { return std::make_unique<naive::NaiveBackend>(); }

}  // namespace rondo
