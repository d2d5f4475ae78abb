#include <algorithm>

#include "common/stack/sweep_algorithm.h"
#include "cuda/algorithms.h"
#include "cuda/tiled/prepare.h"
#include "cuda/tiled/tiling_search.h"

namespace rondo::cuda {
namespace tiled {
namespace {

using recurrent::Problem;
using recurrent::Schedule;
using recurrent::Sweep;

const void* kernel_of(Format format, Variant variant) {
    return with_format(format, [&]<Format chosen>() { return kernel_address<chosen>(variant); });
}

/// For the first layer and for the deeper ones, whose x has another width.
using LayerPlans = std::array<TilingPlan, 2>;

bool is_bounded(const LayerPlans& plans) { return plans[0].tiling.variant.bounded; }

double mean(const Problem& problem, const LayerPlans& plans, double TilingPlan::* cost) {
    return (plans[0].*cost + (problem.layers - 1) * plans[1].*cost) / problem.layers;
}

recurrent::Sweeper::Needs needs_of(const Problem& problem, const LayerPlans& plans) {
    const bool projects_inputs = plans[0].tiling.input_depth != 0;
    return {.aligned_recurrent_weight = true,
            .run_cost = mean(problem, plans, &TilingPlan::run_cost),
            .step_cost = mean(problem, plans, &TilingPlan::step_cost),
            .projects_inputs = projects_inputs,
            .ragged_input_alignment = projects_inputs && is_bounded(plans) ? 1 : 0};
}

class TiledSweeper final : public recurrent::Sweeper {
public:
    TiledSweeper(const Context& context, const Problem& problem, const LayerPlans& plans,
                 const Schedule& schedule)
        : m_context(context), m_problem(problem), m_format(format_of(problem)), m_plans(plans) {
        const auto most = [&](auto size) { return std::max(size(plans[0].tiling), size(plans[1].tiling)); };
        const int64_t states = problem.batch * padded(problem.hidden_size);
        const int64_t slab_bytes = most([&](const Tiling& tiling) {
            return int64_t{tiling.unit_tiles} * tiling.slabs() * tiling.variant.slab_bytes(m_format);
        });
        const int biases =
            most([](const Tiling& tiling) { return tiling.unit_tiles * tiling.variant.sum_columns(); });
        const int64_t row_groups = most([](const Tiling& tiling) { return tiling.row_groups; });
        const int64_t input_depth = most([](const Tiling& tiling) { return tiling.input_depth; });
        const int64_t scaled_rows =
            is_bounded(m_plans) && input_depth != 0 ? schedule.chunk_steps * problem.batch : 0;
        for (LaneScratch& lane : std::span(m_lanes).first(problem.directions)) {
            lane = {.operands = m_memory.book(problem.backward ? 0 : 2 * states, operand_dtype()),
                    .h = m_memory.book(states, dtype::Float32()),
                    .c = m_memory.book(problem.shape().has_cell_state ? states : 0, dtype::Float32()),
                    .slabs = m_memory.book(slab_bytes),
                    .biases = m_memory.book(biases, dtype::Float32()),
                    .progress = m_memory.book(row_groups * sizeof(Progress)),
                    .scaled_inputs = m_memory.book(scaled_rows * input_depth, dtype::Float16()),
                    .input_bounds = m_memory.book(scaled_rows, dtype::Float32()),
                    .state_bounds = m_memory.book(is_bounded(m_plans) ? problem.batch : 0, dtype::Float32())};
        }
    }

    Needs needs() const override {
        Needs needs = needs_of(m_problem, m_plans);
        needs.scratch_bytes = m_memory.bytes();
        return needs;
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch,
             Workspace /*matmul_workspace*/) const override {
        const Sweep& first = sweeps.front();
        const TilingPlan& plan = m_plans[first.input_width == m_problem.input_size ? 0 : 1];
        const bool has_options = first.has_zoneout() || first.controls;
        const bool carries_h =
            !m_problem.shape().has_cell_state || has_options || (first.saved && !m_problem.backward);
        Job job{CellPlan::of(m_problem, sweeps), plan.tiling, 0, 0, carries_h, has_options, {}};
        for (const Sweep& sweep : sweeps) {
            const Lane& lane = job.lanes[job.lane_count] =
                lane_of(job, sweep, m_lanes[job.lane_count], scratch);
            job.rounds = std::max(job.rounds, lane.rounds(m_problem.backward));
            ++job.lane_count;
        }
        prepare(m_context, m_format, job);
        Launch launch(m_context, dim3(plan.blocks), dim3(kThreads), plan.tiling.shared_bytes(m_format));
        // In a single round no block waits for another.
        (job.rounds > 1 ? launch.cooperative() : launch.overlapped())
            .run(kernel_of(m_format, plan.tiling.variant), &job);
    }

private:
    struct LaneScratch {
        Region operands, h, c, slabs, biases, progress, scaled_inputs, input_bounds, state_bounds;
    };

    DType operand_dtype() const { return is_bounded(m_plans) ? dtype::Float16() : m_problem.dtype; }

    MappedRows mapped(const View& view, int steps, int depth) const {
        if (depth == 0) return {};
        const bool descends = steps > 1 && view.step_stride < 0;
        const auto bytes = [&](int64_t elements) {
            return cuuint64_t{operand_dtype().size(std::abs(elements))};
        };
        const cuuint64_t extents[] = {static_cast<cuuint64_t>(depth),
                                      static_cast<cuuint64_t>(m_problem.batch),
                                      static_cast<cuuint64_t>(steps)};
        const cuuint64_t strides[] = {bytes(view.row_stride),
                                      bytes(steps > 1 ? view.step_stride : view.row_stride)};
        const int first = descends ? steps - 1 : 0;
        return {make_tensor_map(view.from(first).data, operand_dtype().size(), extents, strides, kTileRows),
                first};
    }

    Lane lane_of(const Job& job, const Sweep& sweep, const LaneScratch& regions, std::byte* scratch) const {
        const View operands =
            View::dense(regions.operands.in(scratch), operand_dtype(), job.batch, job.plane);
        const View scaled_inputs = View::dense(regions.scaled_inputs.in(scratch), operand_dtype(), job.batch,
                                               job.tiling.input_depth);
        return {
            mapped(is_bounded(m_plans) ? scaled_inputs : sweep.inputs, sweep.steps, job.tiling.input_depth),
            m_problem.backward ? mapped(sweep.outputs.from(0, 0, job.recurrent_gradients), sweep.steps,
                                        job.tiling.state_depth)
                               : mapped(operands, 2, job.tiling.state_depth),
            sweep,
            operands.data,
            reinterpret_cast<float*>(regions.h.in(scratch)),
            reinterpret_cast<float*>(regions.c.in(scratch)),
            regions.slabs.in(scratch),
            reinterpret_cast<float*>(regions.biases.in(scratch)),
            reinterpret_cast<Progress*>(regions.progress.in(scratch)),
            scaled_inputs.data,
            reinterpret_cast<float*>(regions.input_bounds.in(scratch)),
            reinterpret_cast<float*>(regions.state_bounds.in(scratch))};
    }

    const Context& m_context;
    Problem m_problem;
    Format m_format;
    LayerPlans m_plans;
    MemoryPlan m_memory;
    std::array<LaneScratch, kMostDirections> m_lanes;
};

class Tiled final : public recurrent::SweepAlgorithm {
public:
    Tiled(const Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {
        for (const Format format : {Format::FLOAT16, Format::BFLOAT16, Format::TF32, Format::FLOAT32}) {
            for (const Variant variant : kVariants) {
                if (context.kernel_architecture != 90 || !variant.exists_in(format)) continue;
                check(cudaFuncSetAttribute(kernel_of(format, variant),
                                           cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           context.shared_bytes_per_block),
                      "loading the kernels");
            }
        }
    }

    const char* name() const override { return "tiled"; }

private:
    Offer offer(const Problem& problem) const override {
        constexpr int64_t kMostWidth = 1 << 16, kMostStates = int64_t{1} << 30;
        if (m_context.kernel_architecture != 90) return {nullptr, {}, "it needs a Hopper GPU"};
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        if (std::max(problem.hidden_size, problem.input_size) > kMostWidth ||
            problem.batch * padded(problem.hidden_size) > kMostStates)
            return {nullptr, {}, "it takes widths up to 65536 and states of up to 2^30 elements"};
        Layout best = cheapest_layout(problem, false);
        if (!problem.backward)
            best = std::min(best, cheapest_layout(problem, true),
                            [](const Layout& a, const Layout& b) { return a.cost < b.cost; });
        return {std::make_unique<TiledSweeper>(m_context, problem, best.plans, best.schedule), best.schedule};
    }

    struct Layout {
        LayerPlans plans;
        Schedule schedule;
        double cost;
    };

    Layout cheapest_layout(const Problem& problem, bool projects_inputs) const {
        Layout layout{{}, Schedule::within_budget(problem, problem.dtype, 1, !projects_inputs), 0};
        const auto chunk_cost = [&](const TilingPlan& plan) {
            return plan.run_cost + static_cast<double>(layout.schedule.chunk_steps) * plan.step_cost;
        };
        const auto cheapest_for = [&](int layer) {
            const auto width = static_cast<int>(padded(problem.layer_input_size(layer)));
            return std::ranges::min(possible_tilings(m_context, problem, projects_inputs ? width : 0), {},
                                    chunk_cost);
        };
        layout.plans.fill(cheapest_for(0));
        if (problem.layers > 1 && projects_inputs) layout.plans[1] = cheapest_for(1);
        layout.cost = layout.schedule.whole_cost(problem, primitives(), needs_of(problem, layout.plans));
        return layout;
    }

    const Context& m_context;
};

}  // namespace
}  // namespace tiled

std::unique_ptr<recurrent::RecurrentAlgorithm> make_tiled(const Context& context, Primitives& primitives) {
    return std::make_unique<tiled::Tiled>(context, primitives);
}

}  // namespace rondo::cuda
