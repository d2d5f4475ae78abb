#include "common/stack/single_step_plan.h"

#include <algorithm>

#include "common/recurrent/rows.h"

namespace rondo::recurrent {
namespace {

class SingleStepPlan final : public RecurrentPlan {
public:
    SingleStepPlan(Primitives& primitives, const Problem& problem, std::unique_ptr<RecurrentPlan> main,
                   std::unique_ptr<RecurrentPlan> replay)
        : m_primitives(primitives),
          m_problem(problem),
          m_format(problem, primitives.storage_dtype(problem.dtype)),
          m_main(std::move(main)),
          m_replay(std::move(replay)) {
        m_reserve = m_memory.book(m_format.bytes());
        m_scratch =
            m_memory.book(std::max(m_main->workspace_bytes(), m_replay ? m_replay->workspace_bytes() : 0));
    }

    size_t workspace_bytes() const override { return m_memory.bytes(); }
    double cost() const override { return m_main->cost() + (m_replay ? m_replay->cost() : 0); }

    void run(const Tensors& given, std::byte* workspace) const override {
        Tensors tensors = given;
        tensors.reserve = m_reserve.in(workspace);
        const View saved = m_format.saved(tensors.reserve, 0);
        if (m_replay) {
            Tensors inputs_only = tensors;
            inputs_only.views[HY] = inputs_only.views[CY] = {};
            m_replay->run(inputs_only, m_scratch.in(workspace));
        } else if (m_problem.backward) {
            rebuild(saved, tensors);
        }
        m_main->run(tensors, m_scratch.in(workspace));
        if (!m_problem.backward) {
            const Transfer gates{.destination = as_planes(tensors[GATES], m_problem.hidden_size),
                                 .extent = {kGatePlanes, m_problem.batch, m_problem.hidden_size},
                                 .source = as_planes(saved, padded(m_problem.hidden_size))};
            m_primitives.transfer({&gates, 1});
        }
    }

private:
    static View as_planes(View rows, int64_t plane) {
        rows.step_stride = plane;
        return rows;
    }

    void rebuild(const View& saved, const Tensors& tensors) const {
        const SavedRow row(m_problem);
        const int64_t hidden = m_problem.hidden_size;
        const auto planes = [&](int64_t column, int64_t count, const View& source) {
            return Transfer{.destination = as_planes(saved.from(0, 0, column), padded(hidden)),
                            .extent = {count, m_problem.batch, padded(hidden)},
                            .source = as_planes(source, hidden),
                            .valid = {count, m_problem.batch, hidden}};
        };
        const Transfer transfers[] = {
            planes(0, kGatePlanes, tensors[GATES]), planes(row.previous_h, 1, tensors[HX]),
            planes(row.previous_c, m_problem.shape().has_cell_state ? 1 : 0, tensors[CX])};
        m_primitives.transfer(transfers);
    }

    Primitives& m_primitives;
    Problem m_problem;
    Reserve m_format;
    std::unique_ptr<RecurrentPlan> m_main, m_replay;
    MemoryPlan m_memory;
    Region m_reserve, m_scratch;
};

}  // namespace

std::unique_ptr<RecurrentPlan> make_single_step_plan(Primitives& primitives, const Problem& problem,
                                                     std::unique_ptr<RecurrentPlan> main,
                                                     std::unique_ptr<RecurrentPlan> replay) {
    return std::make_unique<SingleStepPlan>(primitives, problem, std::move(main), std::move(replay));
}

}  // namespace rondo::recurrent
