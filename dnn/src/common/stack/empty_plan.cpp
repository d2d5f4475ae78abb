#include "common/stack/empty_plan.h"

#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

class EmptyPlan final : public RecurrentPlan {
public:
    EmptyPlan(Primitives& primitives, const Problem& problem)
        : m_primitives(primitives), m_problem(problem) {}

    size_t workspace_bytes() const override { return 0; }
    double cost() const override { return 0; }

    void run(const Tensors& tensors, std::byte* /*workspace*/) const override {
        std::vector<Transfer> transfers;
        const auto pass_through = [&](Role from, Role to, int64_t width) {
            if (tensors[to])
                transfers.push_back({.destination = tensors[to],
                                     .extent = {m_problem.sweeps(), m_problem.batch, width},
                                     .source = tensors[from]});
        };
        if (m_problem.backward) {
            pass_through(DHY, DHX, m_problem.state_size());
            pass_through(DCY, DCX, m_problem.hidden_size);
            for_each_weight(m_problem, [&](int sweep, int kind, const WeightShape& shape) {
                const View gradient =
                    shape.dense_view(tensors.weight_gradients[sweep][kind], m_problem.dtype);
                if (gradient) transfers.push_back({.destination = gradient, .extent = shape.extent()});
            });
        } else {
            pass_through(HX, HY, m_problem.state_size());
            pass_through(CX, CY, m_problem.hidden_size);
        }
        m_primitives.transfer(transfers);
    }

private:
    Primitives& m_primitives;
    Problem m_problem;
};

}  // namespace

std::unique_ptr<RecurrentPlan> make_empty_plan(Primitives& primitives, const Problem& problem) {
    return std::make_unique<EmptyPlan>(primitives, problem);
}

}  // namespace rondo::recurrent
