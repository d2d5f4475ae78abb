#include "cpu/recurrent/forward.h"

#include <algorithm>

#include "common/recurrent/weights.h"
#include "common/stack/stack_run.h"
#include "cpu/recurrent/packing.h"
#include "cpu/recurrent/sweep_plan.h"

namespace rondo::cpu {

using namespace recurrent;

namespace {

class ForwardPlan final : public RecurrentPlan {
public:
    ForwardPlan(Context& context, Primitives& primitives, const Problem& problem, int64_t most_steps)
        : m_context(context),
          m_prepared(problem.prepared),
          m_sweeps(context, problem),
          m_packing(problem, context.kernels.lanes, m_sweeps.shape().packed),
          m_stack(book(primitives, problem, most_steps)),
          m_lanes(m_sweeps.lanes()),
          m_jobs(m_sweeps.lanes()) {}

    size_t workspace_bytes() const override { return m_stack.memory.bytes; }
    int64_t chunk_steps() const { return m_stack.schedule.chunk_steps; }

    double cost() const override { return cost_of(m_context, m_stack.problem, m_sweeps.split()); }

    void run(const Tensors& tensors, std::byte* workspace) const override {
        Run(*this, tensors, workspace).run();
        m_turns += m_stack.problem.steps;
    }

private:
    Stack book(Primitives& primitives, Problem problem, int64_t most_steps) {
        const SweepShape& shape = m_sweeps.shape();
        Schedule schedule = forward_schedule(problem, shape, m_sweeps.split());
        schedule.chunk_steps = std::min(schedule.chunk_steps, most_steps);
        const size_t packed_bytes =
            std::max(m_packing.layer(0).bytes(), m_packing.layer(problem.sweeps() - 1).bytes());
        const int64_t hoisted_rows = shape.hoists ? schedule.chunk_steps * problem.batch : 0;
        MemoryPlan memory;
        for (int lane = 0; lane < m_sweeps.lanes(); ++lane) {
            m_packed[lane] = memory.book(m_prepared ? 0 : packed_bytes);
            m_projected[lane] = memory.book(hoisted_rows * shape.panels.total_width(), dtype::Float32());
        }
        m_scratch = memory.book(m_sweeps.scratch_bytes());

        problem.prepared = true;  // so that the stack makes no padded copy of the weights
        return {primitives,
                problem,
                nullptr,
                schedule,
                StackMemory(problem, schedule, {.scratch_bytes = memory.bytes(), .projects_inputs = true},
                            primitives),
                Reserve(problem, dtype::Float32())};
    }

    class Run : StackRun {
    public:
        Run(const ForwardPlan& plan, const Tensors& tensors, std::byte* workspace)
            : StackRun(plan.m_stack, tensors, workspace),
              m_plan(plan),
              m_shape(plan.m_sweeps.shape()),
              m_scratch(m_stack.memory.sweeper.in(workspace)),
              m_stages_y(m_problem.wants_y && !writes_y_directly(m_problem, m_storage)) {}

        void run() {
            m_stack.schedule.for_each_wave(m_problem, [&](std::span<const Task> tasks) { run_wave(tasks); });
            if (!m_stages_y) return;
            Transfer y{m_tensors[Y], {m_problem.steps, m_problem.batch, m_problem.output_size()}};
            y.source = between_layers(m_problem.layers - 1);
            if (m_problem.sums_directions) y.addend = y.source.from(0, 0, m_problem.hidden_size);
            m_stack.primitives.transfer({&y, 1});
        }

    private:
        void run_wave(std::span<const Task> tasks) {
            const Task* starting[Split::kMostLanes] = {};
            std::vector<SweepJob>& jobs = m_plan.m_jobs;
            for (SweepJob& job : jobs) job.sweep = nullptr;
            for (const Task& task : tasks) {
                jobs[task.lane] = job_of(task, m_plan.m_lanes[task.lane] = sweep_of(task));
                load_states(jobs[task.lane]);
                if (task.starts && !m_plan.m_prepared) starting[task.lane] = &task;
            }
            flush();
            if (std::ranges::count(starting, nullptr) != Split::kMostLanes) {
                m_plan.m_sweeps.share_packing([&](int lane, Range panels) {
                    if (starting[lane] != nullptr) pack(*starting[lane], panels);
                });
            }
            m_plan.m_sweeps.run(jobs);
            for (const Task& task : tasks) store_states(jobs[task.lane]);
        }

        Sweep sweep_of(const Task& task) {
            const bool inner = task.layer < m_problem.layers - 1;
            const View output =
                inner ? inner_output(task.layer) : (m_stages_y ? between_layers(task.layer) : m_tensors[Y]);
            View input = input_matrix(task);
            input.step_stride = m_problem.batch * input.row_stride;
            Sweep sweep = begin_sweep(task);
            sweep.inputs = in_run_order(input, task);
            sweep.outputs =
                in_run_order(output.from(task.first_step, 0, task.direction * m_problem.hidden_size), task);
            return sweep;
        }

        std::byte* packed_weights(const Task& task) const {
            return m_plan.m_prepared ? m_tensors.packed_weights + m_plan.m_packing.offset(task.sweep)
                                     : m_plan.m_packed[task.lane].in(m_scratch);
        }

        SweepJob job_of(const Task& task, const Sweep& sweep) const {
            SweepWeights weights = m_plan.m_packing.layer(task.sweep).in(packed_weights(task));
            if (!m_shape.packed) {
                weights.input.data = m_tensors.weights[task.sweep][kInputWeight];
                weights.recurrent.data = m_tensors.weights[task.sweep][kRecurrentWeight];
            }
            return {&m_shape,
                    &sweep,
                    m_plan.m_sweeps.scratch(m_plan.m_scratch.in(m_scratch), task.lane),
                    weights,
                    View::dense(m_plan.m_projected[task.lane].in(m_scratch), m_storage, m_problem.batch,
                                m_shape.panels.total_width()),
                    m_plan.m_turns};
        }

        void pack(const Task& task, Range panels) const {
            PackedLayer::Sources sources;
            for (int kind = 0; kind < std::ssize(sources); ++kind) {
                sources[kind] = WeightShape(m_problem, task.layer, kind)
                                    .dense_view(m_tensors.weights[task.sweep][kind], m_problem.dtype);
            }
            m_plan.m_packing.layer(task.sweep).pack(m_plan.m_context, sources, panels, packed_weights(task));
        }

        /// h and c have one pitch.
        View state_view(float* rows) const { return View::dense(rows, m_storage, 0, m_shape.state_pitch); }

        void load_states(const SweepJob& job) const {
            const auto load = [&](float* state, const View& given, int64_t rows) {
                m_plan.m_context.copy(
                    {state_view(state), given, rows, m_problem.hidden_size, m_shape.state_pitch});
            };
            m_plan.m_sweeps.for_each_group([&](Range rows) {
                load(operand_of(job, rows, 0), job.sweep->h_in.from(0, rows.begin), rows.size());
            });
            load(job.scratch.c, job.sweep->c_in, m_problem.batch);
        }

        void store_states(const SweepJob& job) const {
            const auto store = [&](const View& wanted, float* state, int64_t rows) {
                m_plan.m_context.copy({wanted, state_view(state), rows, m_problem.hidden_size});
            };
            m_plan.m_sweeps.for_each_group([&](Range rows) {
                store(job.sweep->h_out.from(0, rows.begin), operand_of(job, rows, job.sweep->steps),
                      rows.size());
            });
            store(job.sweep->c_out, job.scratch.c, m_problem.batch);
        }

        const ForwardPlan& m_plan;
        const SweepShape& m_shape;
        std::byte* m_scratch;
        bool m_stages_y;
    };

    Context& m_context;
    bool m_prepared;
    SweepPlan m_sweeps;
    PackedModel m_packing;
    Region m_packed[Split::kMostLanes], m_projected[Split::kMostLanes], m_scratch;
    Stack m_stack;
    /// Filled anew for each wave. They live here because making them would slow a single step.
    mutable std::vector<Sweep> m_lanes;
    mutable std::vector<SweepJob> m_jobs;
    /// It orders independent work, and so changes no result.
    mutable int64_t m_turns = 0;
};

}  // namespace

std::unique_ptr<RecurrentPlan> make_forward_plan(Context& context, Primitives& primitives,
                                                 const Problem& problem, size_t workspace_limit) {
    auto plan = std::make_unique<ForwardPlan>(context, primitives, problem, problem.steps);
    for (int64_t steps = plan->chunk_steps() / 2; steps > 0 && plan->workspace_bytes() > workspace_limit;
         steps /= 2) {
        plan = std::make_unique<ForwardPlan>(context, primitives, problem, steps);
    }
    return plan;
}

}  // namespace rondo::cpu
