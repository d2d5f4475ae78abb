#include "cuda/forward_pair.cuh"
#include "cuda/fused_step/backward.h"
#include "cuda/fused_step/step.h"
#include "cuda/state.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::fused_step {
namespace {

using recurrent::Problem;
using recurrent::Sweep;

/// Two neighbouring units of one row.
template <Format format, class Cell>
class BackwardPair {
    using Element = ElementOf<format>;
    using Values = Pair<Element>;
    static constexpr CellShape kShape = Cell::kShape;

public:
    /// All loads are in flight together.
    __device__ __forceinline__ BackwardPair(const CellPlan& plan, const Sweep& sweep, int row, int unit)
        : m_plan(plan), m_sweep(sweep), m_row(row), m_unit(unit) {
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            m_saved[plane] = at(sweep.saved, plan.saved_column(kShape, plane));
        m_previous = at(sweep.saved, plan.saved_column(kShape, kShape.saved));
        if (sweep.inputs) m_dy = at(sweep.inputs, 0);
        if (sweep.zoneout_mask) m_mask = at(sweep.zoneout_mask, 0);
        if (sweep.controls) m_control = {sweep.controls.at<int32_t>(0, row, 0)};
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            if (!exists(which)) continue;
            m_dh[which].read(sweep.h_in, row, unit + which);
            if (kShape.has_cell_state) m_dc[which].read(sweep.c_in, row, unit + which);
        }
    }

    __device__ __forceinline__ void run() const {
        const BackwardUnit<Cell> units[] = {differentiate(0), differentiate(1)};
        const auto write = [&](int column, float first, float second) {
            at(m_sweep.outputs, column) = Values::of(m_control.if_live(first), m_control.if_live(second)) &
                                          Values::keeping(m_plan.hidden_size - m_unit);
        };
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            write(gate * m_plan.plane, units[0].sums.input[gate], units[1].sums.input[gate]);
            if (!kShape.adds_sums)
                write(m_plan.recurrent_gradients + gate * m_plan.plane, units[0].sums.recurrent[gate],
                      units[1].sums.recurrent[gate]);
        }
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            if (!exists(which)) continue;
            const State<float> passed = units[which].passed_back(m_control, carried(which));
            write_state<Element>(m_sweep.h_out, m_row, m_unit + which, passed.h);
            if (kShape.has_cell_state) write_state<Element>(m_sweep.c_out, m_row, m_unit + which, passed.c);
        }
    }

private:
    __device__ bool exists(int which) const { return m_unit + which < m_plan.hidden_size; }
    __device__ State<float> carried(int which) const { return {m_dh[which].value(), m_dc[which].value()}; }
    __device__ Values& at(const View& view, int column) const {
        return reinterpret_cast<Values&>(view.at<Element>(0, m_row, m_unit + column));
    }

    __device__ __forceinline__ BackwardUnit<Cell> differentiate(int which) const {
        float saved[kShape.saved];
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane) saved[plane] = m_saved[plane][which];
        const Zoneout<float> zoneout{m_sweep.has_zoneout(), m_sweep.zoneout_mask
                                                                ? m_mask[which]
                                                                : static_cast<float>(m_sweep.zoneout_update)};
        BackwardUnit<Cell> unit;
        unit.differentiate(FunctionsOf<format>(m_sweep.options), saved, m_previous[which],
                           {carried(which).h + m_dy[which], carried(which).c}, zoneout);
        return unit;
    }

    const CellPlan& m_plan;
    const Sweep& m_sweep;
    int m_row, m_unit;
    Values m_saved[kShape.saved], m_previous, m_dy{}, m_mask{};
    StepControl m_control;
    Loaded<Element> m_dh[2], m_dc[2];
};

/// The grid is (groups of pairs, lanes).
struct BackwardStep : CellPlan {
    Sweep sweeps[kMostDirections];
};

constexpr int kThreads = 128;

template <Format format>
__global__ void __launch_bounds__(kThreads) backward_step_kernel(const __grid_constant__ BackwardStep step) {
    let_next_kernel_start();
    const Sweep& sweep = step.sweeps[blockIdx.y];
    const int64_t unit = 2 * (int64_t{blockIdx.x} * kThreads + threadIdx.x), row = unit / step.plane;
    wait_for_earlier_kernels();
    if (row >= step.batch) return;
    with_cell(step.cell, [&]<class Cell>() {
        BackwardPair<format, Cell>(step, sweep, row, unit - row * step.plane).run();
    });
}

class BackwardSweeper final : public recurrent::Sweeper {
public:
    BackwardSweeper(const Context& context, const Problem& problem)
        : m_context(context), m_problem(problem) {}

    Needs needs() const override {
        constexpr double kLaunch = 1.5, kBytesPerMicrosecond = 3e6;
        const int64_t row = recurrent::SavedRow(m_problem).width + recurrent::GradientRow(m_problem).width;
        return {.step_cost = kLaunch + static_cast<double>(m_problem.dtype.size(m_problem.directions *
                                                                                m_problem.batch * row)) /
                                           kBytesPerMicrosecond};
    }

    void run(std::span<const Sweep> sweeps, std::byte* /*scratch*/,
             Workspace /*matmul_workspace*/) const override {
        BackwardStep step{CellPlan::of(m_problem, sweeps), {}};
        std::ranges::copy(sweeps, step.sweeps);
        const void* const kernel = with_format(format_of(m_problem), [&]<Format format>() {
            return reinterpret_cast<const void*>(backward_step_kernel<format>);
        });
        Launch(m_context, dim3(ceil_div(m_problem.batch * step.plane / 2, kThreads), sweeps.size()),
               dim3(kThreads))
            .overlapped()
            .run(kernel, &step);
    }

private:
    const Context& m_context;
    Problem m_problem;
};

}  // namespace

std::unique_ptr<recurrent::Sweeper> make_backward_sweeper(const Context& context, const Problem& problem) {
    return std::make_unique<BackwardSweeper>(context, problem);
}

}  // namespace rondo::cuda::fused_step
