#include "cpu/recurrent/forward.h"

#include "common/recurrent/weights.h"
#include "common/stack/stack_run.h"
#include "cpu/recurrent/packing.h"
#include "cpu/recurrent/sweep_plan.h"

namespace rondo::cpu {

using namespace recurrent;

namespace {

/// Whole tiles of steps, and enough to repay fetching weight_ih and weight_hh in turn.
constexpr int64_t kChunkMultiple = 24;
constexpr int64_t kHoistedRows = 96;
constexpr int64_t kChunkSums = int64_t{1} << 20;

Schedule schedule_for(const Problem& problem, const SweepShape& shape) {
    const int64_t steps = shape.hoists ? round_up(ceil_div(kHoistedRows, problem.batch), kChunkMultiple)
                                       : ceil_div(kChunkSums, problem.batch * problem.gates_width());
    // A short last chunk would fetch the weights for too little.
    return {1, problem.steps < steps + steps / 4 ? problem.steps : steps};
}

/// To the stack the weights count as prepared, so that it leaves them alone, and the gates are as wide as
/// whole vectors make them.
Stack make_stack(Primitives& primitives, Problem problem, Schedule schedule, int lanes,
                 size_t scratch_bytes) {
    problem.prepared = true;
    Problem widened = problem;
    widened.proj_size = problem.hidden_size;
    widened.hidden_size = round_up(problem.hidden_size, lanes);
    StackMemory memory(widened, schedule, {.scratch_bytes = scratch_bytes}, primitives);
    memory.bytes = memory.matmul.offset;  // the last region, and no product here needs it
    return {primitives, problem, nullptr, schedule, std::move(memory), Reserve(problem, dtype::Float32())};
}

class ForwardPlan final : public RecurrentPlan {
public:
    ForwardPlan(Context& context, Primitives& primitives, const Problem& problem, int64_t most_steps)
        : m_context(context),
          m_prepared(problem.prepared),
          m_sweeps(context, problem),
          m_packing(problem, context.kernels.lanes, m_sweeps.shape().packed),
          m_stack(book(primitives, problem, most_steps)) {}

    size_t workspace_bytes() const override { return m_stack.memory.bytes; }
    int64_t chunk_steps() const { return m_stack.schedule.chunk_steps; }

    double cost() const override {
        return static_cast<double>(m_stack.problem.layers * m_stack.problem.steps) * m_sweeps.step_cost();
    }

    void run(const Tensors& tensors, std::byte* workspace) const override {
        Run(*this, tensors, workspace).run();
    }

private:
    Stack book(Primitives& primitives, const Problem& problem, int64_t most_steps) {
        MemoryPlan memory;
        const size_t packed_bytes =
            std::max(m_packing.layer(0).bytes(), m_packing.layer(problem.sweeps() - 1).bytes());
        for (int direction = 0; direction < problem.directions && !m_prepared; ++direction)
            m_packed[direction] = memory.book(packed_bytes);
        m_scratch = memory.book(m_sweeps.scratch_bytes());
        Schedule schedule = schedule_for(problem, m_sweeps.shape());
        schedule.chunk_steps = std::min(schedule.chunk_steps, most_steps);
        return make_stack(primitives, problem, schedule, m_context.kernels.lanes, memory.bytes());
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
            if (tasks.size() == 1) return run_sweeps(tasks, std::array{sweep_of(tasks[0])});
            run_sweeps(tasks, std::array{sweep_of(tasks[0]), sweep_of(tasks[1])});
        }

        template <size_t count>
        void run_sweeps(std::span<const Task> tasks, const std::array<Sweep, count>& sweeps) {
            flush();
            std::array<SweepJob, count> jobs;
            for (size_t i = 0; i < count; ++i) jobs[i] = job_of(tasks[i], sweeps[i]);
            if (tasks[0].starts && !m_plan.m_prepared)
                m_plan.m_sweeps.share_packing([&](int i, Range panels) { pack(tasks[i], panels); });
            for (const SweepJob& job : jobs) load_states(job);
            m_plan.m_sweeps.run(jobs);
            for (const SweepJob& job : jobs) store_states(job);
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
                                     : m_plan.m_packed[task.direction].in(m_scratch);
        }

        SweepJob job_of(const Task& task, const Sweep& sweep) const {
            SweepWeights weights = m_plan.m_packing.layer(task.sweep).in(packed_weights(task));
            if (!m_shape.packed) {
                weights.input.data = m_tensors.weights[task.sweep][kInputWeight];
                weights.recurrent.data = m_tensors.weights[task.sweep][kRecurrentWeight];
            }
            return {&m_shape, &sweep, m_plan.m_sweeps.scratch(m_plan.m_scratch.in(m_scratch), task.direction),
                    weights, chunk_view(lane_of(task).gates, m_shape.panels.total_width())};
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
    Region m_packed[2], m_scratch;
    Stack m_stack;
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
