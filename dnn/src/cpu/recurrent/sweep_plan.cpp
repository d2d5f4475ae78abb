#include "cpu/recurrent/sweep_plan.h"

#include <algorithm>

namespace rondo::cpu {
namespace {

int64_t steps_of(const SweepJob& job) { return job.sweep != nullptr ? job.sweep->steps : 0; }

}  // namespace

SweepPlan::SweepPlan(Context& context, const recurrent::Problem& problem)
    : m_context(context),
      m_backward(problem.backward),
      m_batch(problem.batch),
      m_split(cheapest_split(context, problem)),
      m_lanes(m_split.layers * problem.directions),
      m_shape(shape_for(context, problem, m_split)) {
    const auto book = [&](bool needed, int64_t width) {
        return m_memory.book(needed ? m_batch * width : 0, dtype::Float32());
    };
    m_operands = book(true, 2 * m_shape.operand_pitch);
    m_partial_sums = book(m_shape.looks_ahead, 2 * m_shape.panels.count * m_shape.panels.width);
    m_held = book(m_shape.phases() > 1, kHeldPlanes * m_shape.state_pitch);
    m_c = book(problem.shape().has_cell_state, m_shape.state_pitch);
    m_h = book(m_backward, m_shape.state_pitch);
    m_last_operand = book(m_backward, problem.gates_width());
}

SweepScratch SweepPlan::scratch(std::byte* base, int lane) const {
    const auto floats = [&](Region region) {
        return reinterpret_cast<float*>(region.in(base + lane * m_memory.bytes()));
    };
    return {floats(m_operands), floats(m_partial_sums), floats(m_held), floats(m_c),
            floats(m_h),        floats(m_last_operand)};
}

void SweepPlan::run(std::span<const SweepJob> jobs) const {
    const int64_t steps = steps_of(*std::ranges::max_element(jobs, {}, steps_of));
    const int64_t phases = steps * m_shape.phases();
    if (m_split.projector) {
        m_context.threads.run_phases(
            ceil_div(steps, Split::kLead) + 1, parts(),
            [&](int64_t phase, int part) { run_beside_projector(jobs[part / 2], part % 2 == 1, phase); });
    } else if (m_split.slices > 1 && phases > 1) {
        m_context.threads.run_phases(
            phases, parts(), [&](int64_t phase, int part) { run_part(jobs, part, {phase, phase + 1}); });
    } else {
        for_each_part([&](int part) { run_part(jobs, part, {0, phases}); });
    }
}

void SweepPlan::run_part(std::span<const SweepJob> jobs, int part, Range phases) const {
    const int group = part / m_split.slices;
    const SweepJob& job = jobs[group / m_split.groups];
    phases.end = std::min(phases.end, steps_of(job) * m_shape.phases());
    if (phases.size() <= 0) return;
    const Share share{Range{0, m_batch}.part(group % m_split.groups, m_split.groups),
                      Range{0, m_shape.panels.count}.part(part % m_split.slices, m_split.slices)};
    const Kernels& kernels = m_context.kernels;
    if (m_shape.hoists && phases.begin == 0) kernels.project(job, share, {0, steps_of(job)});
    (m_backward ? kernels.backward : kernels.forward)(job, share, phases);
}

void SweepPlan::run_beside_projector(const SweepJob& job, bool projects, int64_t phase) const {
    const int64_t first = (projects ? phase : phase - 1) * Split::kLead;
    const Range steps{first, std::min(first + Split::kLead, steps_of(job))};
    if (first < 0 || steps.size() <= 0) return;
    const Share all{{0, m_batch}, {0, m_shape.panels.count}};
    if (projects) return m_context.kernels.project(job, all, steps);
    m_context.kernels.forward(job, all, {steps.begin * m_shape.phases(), steps.end * m_shape.phases()});
}

}  // namespace rondo::cpu
