#include "cpu/recurrent/backward.h"

#include "cpu/matmul.h"
#include "cpu/recurrent/packing.h"
#include "cpu/recurrent/sweep_plan.h"

namespace rondo::cpu {

using namespace recurrent;

namespace {

class BackwardSweeper final : public Sweeper {
public:
    BackwardSweeper(Context& context, const Problem& problem)
        : m_context(context),
          m_problem(problem),
          m_plan(context, problem),
          m_shape(m_plan.shape()),
          m_depth(problem.shape().gates * m_shape.panels.total_width()) {
        const int64_t elements = m_shape.packed ? m_shape.panels.count * m_shape.panels.width * m_depth : 0;
        for (int direction = 0; direction < problem.directions; ++direction)
            m_weights[direction] = m_memory.book(elements, problem.dtype);
        m_scratch = m_memory.book(m_plan.scratch_bytes());
    }

    Needs needs() const override {
        const auto steps = static_cast<double>(m_problem.layers * m_problem.steps);
        return {.scratch_bytes = m_memory.bytes(),
                .step_cost = cost_of(m_context, m_problem, m_plan.split()) / steps};
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch, Workspace matmul_workspace) const override {
        SweepJob all[2] = {};
        const std::span jobs(all, sweeps.size());
        for (int direction = 0; direction < std::ssize(jobs); ++direction) {
            SweepJob& job = jobs[direction];
            job = {&m_shape, &sweeps[direction], m_plan.scratch(m_scratch.in(scratch), direction), {}, {}};
            job.weights.recurrent = {m_weights[direction].in(scratch), m_problem.dtype.enumv(), m_depth};
            load_state(job.scratch.h, job.sweep->h_in);
            load_state(job.scratch.c, job.sweep->c_in);
        }
        if (m_shape.packed) {
            m_plan.share_packing([&](int direction, Range panels) {
                pack_for_backward(m_context, sweeps[direction].weights[kRecurrentWeight],
                                  m_problem.shape().gates, m_shape.panels, panels,
                                  jobs[direction].weights.recurrent);
            });
        }
        m_plan.run(jobs);
        for (const SweepJob& job : jobs) finish(job, matmul_workspace);
    }

private:
    View state_view(float* state) const {
        return View::dense(state, dtype::Float32(), 0, m_shape.state_pitch);
    }

    void load_state(float* state, const View& given) const {
        m_context.copy(
            {state_view(state), given, m_problem.batch, m_problem.hidden_size, m_shape.state_pitch});
    }

    /// No cell follows the last step's product, so it is a plain one.
    void finish(const SweepJob& job, Workspace workspace) const {
        const Sweep& sweep = *job.sweep;
        if (sweep.h_out) {
            multiply(
                m_context,
                {.m = m_problem.batch,
                 .n = padded(m_problem.hidden_size),
                 .k = m_problem.gates_width(),
                 .a = View::dense(job.scratch.last_operand, dtype::Float32(), 0, m_problem.gates_width()),
                 .b = sweep.weights[kRecurrentWeight],
                 .c = state_view(job.scratch.h),
                 .accumulate = true},
                workspace);
        }
        m_context.copy({sweep.h_out, state_view(job.scratch.h), m_problem.batch, m_problem.hidden_size});
        m_context.copy({sweep.c_out, state_view(job.scratch.c), m_problem.batch, m_problem.hidden_size});
    }

    Context& m_context;
    Problem m_problem;
    SweepPlan m_plan;
    const SweepShape& m_shape;
    int64_t m_depth;
    MemoryPlan m_memory;
    Region m_weights[2], m_scratch;
};

}  // namespace

std::unique_ptr<Sweeper> make_backward_sweeper(Context& context, const Problem& problem) {
    return std::make_unique<BackwardSweeper>(context, problem);
}

}  // namespace rondo::cpu
