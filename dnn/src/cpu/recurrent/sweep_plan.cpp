#include "cpu/recurrent/sweep_plan.h"

#include <algorithm>

namespace rondo::cpu {

using recurrent::Problem;

namespace {

/// From this many rows on, one step's product uses its weights well enough without hoisting.
constexpr int64_t kWideRows = 12;
/// Packing costs about as much as this many steps, or this many rows, on weights where they lie.
constexpr int64_t kStepsWorthPacking = 4;
constexpr int64_t kRowsWorthPacking = 8;

// Microseconds.
constexpr double kMeetingCost = 0.3;
constexpr double kGateVectorCost = 0.003;

/// Rows that lie a multiple of 1 KiB apart would compete for a few cache sets.
int64_t pitch_for(int64_t width) {
    constexpr int64_t kLine = kLineBytes / sizeof(float);
    const int64_t pitch = round_up(width, kLine);
    return pitch % 256 == 0 ? pitch + kLine : pitch;
}

Panels panels_of(const Problem& problem, int lanes) {
    return {problem.hidden_size, problem.backward ? 1 : problem.shape().gates, lanes};
}

}  // namespace

SweepPlan::SweepPlan(Context& context, const Problem& problem)
    : m_context(context),
      m_backward(problem.backward),
      m_directions(problem.directions),
      m_batch(problem.batch),
      m_split(cheapest_split(problem)),
      m_shape(shape_for(problem, m_split)),
      m_step_cost(step_cost(problem, m_split, 0)) {
    const auto book = [&](bool needed, int64_t width) {
        return m_memory.book(needed ? m_batch * width : 0, dtype::Float32());
    };
    m_operands = book(true, 2 * m_shape.operand_pitch);
    m_partial_sums = book(m_shape.looks_ahead, 2 * m_shape.panels.count * m_shape.panels.width);
    m_c = book(problem.shape().has_cell_state, m_shape.state_pitch);
    m_h = book(m_backward, m_shape.state_pitch);
    m_last_operand = book(m_backward, problem.gates_width());
}

SweepShape SweepPlan::shape_for(const Problem& problem, Split split) const {
    const Panels panels = panels_of(problem, m_context.kernels.lanes);
    const int64_t operands_per_unit = problem.backward ? problem.shape().gates : 1;
    const int64_t units = round_up(problem.hidden_size, panels.lanes);
    const int64_t rows = ceil_div(problem.batch, split.groups);
    const int most_rows = m_context.kernels.tiles(problem.dtype.enumv()).most_rows[panels.vectors(0) - 1];
    // Backward's first step has no product, and its last product is a plain one.
    const bool packed = problem.backward ? problem.steps > 1
                                         : problem.prepared || problem.steps >= kStepsWorthPacking ||
                                               problem.steps * problem.batch >= kRowsWorthPacking;
    return {.cell = problem.cell,
            .panels = panels,
            .panel_depth = operands_per_unit * panels.units,
            .operand_pitch = pitch_for(operands_per_unit * units),
            .state_pitch = pitch_for(units),
            .saved_row = recurrent::SavedRow(problem),
            .gradient_row = recurrent::GradientRow(problem),
            .packed = packed,
            .hoists = packed && !problem.backward && rows < std::min(kWideRows, problem.steps),
            .looks_ahead = packed && problem.steps > 1 && 2 * rows <= most_rows &&
                           panels.count >= 2 * int64_t{split.slices}};
}

double SweepPlan::step_cost(const Problem& problem, Split split, int64_t input_size) const {
    const SweepShape shape = shape_for(problem, split);
    const auto rows = static_cast<double>(ceil_div(problem.batch, split.groups));
    const int64_t units =
        std::min(ceil_div(shape.panels.count, split.slices) * shape.panels.units, problem.hidden_size);
    const auto sums = static_cast<double>(problem.shape().gates * units);
    const auto bytes_for = [&](int64_t depth) {
        return sums * static_cast<double>(problem.dtype.size(depth));
    };

    const int64_t depth = problem.hidden_size + (shape.hoists ? 0 : input_size);
    const double saved = shape.looks_ahead ? bytes_for(problem.hidden_size) / 2 / split.slices : 0;
    // A lone step finds its weights in the cache only if all the layers' fit.
    const double resident = bytes_for(depth) * (problem.steps == 1 ? problem.layers : 1);
    const double reading = m_context.read_time(bytes_for(depth) - saved, resident);
    const double multiplying = m_context.multiply_time(rows * sums * static_cast<double>(depth));
    const double hoisted =
        m_context.multiply_time(rows * sums * static_cast<double>(shape.hoists ? input_size : 0));
    const double cell = rows * sums / static_cast<double>(shape.panels.lanes) * kGateVectorCost;
    const double exchanged = rows * static_cast<double>(shape.operand_pitch * sizeof(float));
    const double meeting = split.slices > 1 ? kMeetingCost + Context::stream_time(exchanged) : 0;
    // The two never overlap perfectly.
    const double product = std::max(reading, multiplying) + std::min(reading, multiplying) / 8;
    return (product + hoisted + cell + meeting) * (split.threaded ? 1 : problem.directions);
}

SweepPlan::Split SweepPlan::cheapest_split(const Problem& problem) const {
    const int each = m_context.threads.count() / problem.directions;
    const int64_t panels = panels_of(problem, m_context.kernels.lanes).count;
    const auto cost = [&](Split split) {
        return static_cast<double>(problem.steps) *
                   step_cost(problem, split, problem.backward ? 0 : problem.input_size) +
               (split.threaded ? Threads::kForkCost : 0);
    };
    Split best;
    double least = cost(best);
    for (int groups = 1; groups <= each && groups <= problem.batch; ++groups) {
        for (int slices = 1; groups * slices <= each && slices <= panels; ++slices) {
            const Split split{groups, slices, true};
            if (const double time = cost(split); time < least) {
                best = split;
                least = time;
            }
        }
    }
    return best;
}

SweepScratch SweepPlan::scratch(std::byte* base, int direction) const {
    const auto floats = [&](Region region) {
        return reinterpret_cast<float*>(region.in(base + direction * m_memory.bytes()));
    };
    return {floats(m_operands), floats(m_partial_sums), floats(m_c), floats(m_h), floats(m_last_operand)};
}

void SweepPlan::run(std::span<const SweepJob> jobs) const {
    const int64_t steps = std::max(jobs.front().sweep->steps, jobs.back().sweep->steps);
    if (m_split.slices == 1 || steps == 1) {
        for_each_part([&](int part) { run_steps(jobs, part, {0, steps}); });
    } else {
        m_context.threads.run_phases(
            steps, parts(), [&](int64_t step, int part) { run_steps(jobs, part, {step, step + 1}); });
    }
}

void SweepPlan::run_steps(std::span<const SweepJob> jobs, int part, Range steps) const {
    const int group = part / m_split.slices;
    const SweepJob& job = jobs[group / m_split.groups];
    const Share share{Range{0, m_batch}.part(group % m_split.groups, m_split.groups),
                      Range{0, m_shape.panels.count}.part(part % m_split.slices, m_split.slices)};
    const Kernels& kernels = m_context.kernels;
    steps.end = std::min<int64_t>(steps.end, job.sweep->steps);
    if (m_shape.hoists && steps.begin == 0) kernels.project(job, share);
    (m_backward ? kernels.backward : kernels.forward)(job, share, steps);
}

}  // namespace rondo::cpu
