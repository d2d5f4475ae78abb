#include <algorithm>

#include "common/recurrent/weights.h"
#include "common/stack/sweep_algorithm.h"
#include "cuda/algorithms.h"
#include "cuda/phased/cost.h"
#include "cuda/phased/division.h"

namespace rondo::cuda {
namespace phased {
namespace {

using recurrent::Problem;
using recurrent::Sweep;

const void* kernel_of(Format format, bool backward, bool has_norms) {
    return with_format(format, [&]<Format chosen>() {
        constexpr Format kCompiled = chosen == Format::TF32 ? Format::FLOAT32 : chosen;
        return kernel_address<kCompiled>(backward, has_norms);
    });
}

class PhasedSweeper final : public recurrent::Sweeper {
public:
    PhasedSweeper(const Context& context, Primitives& primitives, const Problem& problem,
                  const StepPlan& plan, const Division& division)
        : m_context(context),
          m_primitives(primitives),
          m_plan(plan),
          m_division(division),
          m_lanes(problem.directions),
          m_projection_extent(recurrent::WeightShape(problem, 0, recurrent::kProjection).padded_extent()),
          m_mailboxes(m_memory.book(m_lanes * division.mailbox_bytes)),
          m_streamed(m_memory.book(m_lanes * division.streamed_bytes)) {
        for (int lane = 0; lane < m_lanes && !problem.prepared; ++lane)
            m_projections[lane] = m_memory.book(m_projection_extent.elements(), problem.dtype);
    }

    Needs needs() const override {
        return {.scratch_bytes = m_memory.bytes(),
                .aligned_recurrent_weight = true,
                .run_cost = start_cost(m_division),
                .step_cost = step_cost(m_plan, m_division, m_lanes)};
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch,
             Workspace /*matmul_workspace*/) const override {
        Job job{m_plan,
                m_division,
                m_mailboxes.in(scratch),
                m_streamed.in(scratch),
                goes_wide(m_plan, m_division),
                {}};
        for (size_t lane = 0; lane < sweeps.size(); ++lane) {
            job.sweeps[lane] = sweeps[lane];
            job.wide = job.wide && recurrent::stepwise::rows_aligned_to(sweeps[lane], kWide);
            align(job.sweeps[lane].weights[recurrent::kProjection], m_projections[lane].in(scratch));
        }
        check(cudaMemsetAsync(job.mailboxes, 0, m_mailboxes.bytes, m_context.stream),
              "clearing the mailboxes");
        Launch(m_context, dim3(m_division.blocks, sweeps.size()), dim3(kThreads), m_division.shared.bytes)
            .cooperative()
            .run(kernel_of(m_division.format, m_plan.backward, m_plan.spans_rows(m_plan.cell_stage())), &job);
    }

private:
    void align(View& projection, std::byte* spare) const {
        if (reinterpret_cast<uintptr_t>(projection.data) % kMessageBytes == 0) return;
        const View given = projection;
        projection.data = spare;
        const Transfer copy{.destination = projection, .extent = m_projection_extent, .source = given};
        m_primitives.transfer({&copy, 1});
    }

    const Context& m_context;
    Primitives& m_primitives;
    StepPlan m_plan;
    Division m_division;
    int m_lanes;
    Extent m_projection_extent;
    MemoryPlan m_memory;
    Region m_mailboxes, m_streamed, m_projections[kMostDirections];
};

class Phased final : public recurrent::SweepAlgorithm {
public:
    Phased(const Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {
        for (const Format format : {Format::FLOAT16, Format::BFLOAT16, Format::FLOAT32}) {
            for (const int kind : {0, 1, 2, 3}) {
                check(cudaFuncSetAttribute(kernel_of(format, kind / 2 != 0, kind % 2 != 0),
                                           cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           context.shared_bytes_per_block),
                      "loading the phased kernels");
            }
        }
    }

    const char* name() const override { return "phased"; }

private:
    Offer offer(const Problem& problem) const override {
        if (problem.dtype == dtype::Float64()) return {nullptr, {}, "it has no Float64 kernel"};
        const StepPlan plan(problem);
        const std::optional<Division> division = divide(m_context, problem, plan);
        if (!division) return {nullptr, {}, "the layer or the batch is too large for this GPU's blocks"};
        return {std::make_unique<PhasedSweeper>(m_context, primitives(), problem, plan, *division),
                recurrent::Schedule::within_budget(problem, problem.dtype, 1)};
    }

    const Context& m_context;
};

}  // namespace
}  // namespace phased

std::unique_ptr<recurrent::RecurrentAlgorithm> make_phased(const Context& context, Primitives& primitives) {
    return std::make_unique<phased::Phased>(context, primitives);
}

}  // namespace rondo::cuda
