#include <cmath>

#include "common/stack/sweep_algorithm.h"
#include "cuda/algorithms.h"
#include "cuda/bulk_cost.h"
#include "cuda/fused_step/backward.h"
#include "cuda/fused_step/step.h"
#include "cuda/soft_maximum.h"

namespace rondo::cuda {
namespace fused_step {
namespace {

using recurrent::Problem;
using recurrent::Sweep;

constexpr int kMostGridHeight = 65535;

struct Choice {
    Split split;
    double step_cost;
};

dim3 grid_of(const Problem& problem, const Split& split, size_t lanes) {
    return {static_cast<unsigned>(ceil_div(problem.batch, split.rows)),
            static_cast<unsigned>(ceil_div(padded(problem.hidden_size), split.units)),
            static_cast<unsigned>(lanes)};
}

/// Microseconds: a launch, then the slower of the warps' trips to L2 and the bytes that they pull through L1.
double step_cost(const Problem& problem, const Split& split, int64_t input_width, int multiprocessors) {
    constexpr double kLaunch = 2.3, kTrip = 0.32, kCell = 0.78, kBytesPerMicrosecond = 9.4e4, kValue = 2.1e-6;
    const WarpTile tile = kWarpTiles[split.tile];
    const dim3 grid = grid_of(problem, split, problem.directions);
    const double blocks = std::ceil(1.0 * grid.x * grid.y * grid.z / multiprocessors);
    const int64_t element = element_bytes(format_of(problem));
    const int64_t longest = std::max(ceil_div(input_width, split.input_warps),
                                     ceil_div(problem.hidden_size, split.depth_warps - split.input_warps));
    const auto trips = static_cast<double>(ceil_div(longest * element, tile.stretch() * kPanelBytes));
    const int64_t lines = (tile.weight_rows() + std::min<int64_t>(tile.batch_rows(), problem.batch)) *
                          (kWarps / split.depth_warps);
    const auto bytes = static_cast<double>(lines * (input_width + problem.hidden_size) * element);

    const double latency = trips * kTrip + kCell * ceil_div(split.rows * split.units / 2, kWarps * 32);
    const auto values = static_cast<double>(problem.directions * problem.batch * problem.hidden_size *
                                            (problem.shape().gates + 2));
    return kLaunch + std::ceil(blocks / kBlocksAtOnce) * latency + blocks * bytes / kBytesPerMicrosecond +
           kValue * values;
}

/// Adds what slows every split alike: ragged rows, exact products, and the size of the weights.
double with_shared_costs(const Problem& problem, int64_t input_width, double cost) {
    constexpr double kIdleStep = 3.2, kRagged = 1.25, kExact = 1.2;
    constexpr double kWeightByte = 5.6e-8, kExactWeightByte = 5e-8, kTerm = 1.5e-9, kUncachedShare = 0.65;
    const bool is_ragged = problem.input_size % kPack != 0 || problem.hidden_size % kPack != 0;
    const bool is_exact = format_of(problem) == Format::FLOAT32;
    const auto weights =
        static_cast<double>(problem.directions * problem.gates_width() * (input_width + problem.hidden_size));
    const double bytes = weights * static_cast<double>(problem.dtype.size());
    const double work = (cost - kIdleStep) * (is_ragged ? kRagged : 1) * (is_exact ? kExact : 1) +
                        bytes * (kWeightByte + (is_exact ? kExactWeightByte : 0)) +
                        kTerm * weights * static_cast<double>(problem.batch);
    return kIdleStep + soft_maximum<2>({work, kUncachedShare * uncached_cost(bytes)});
}

Choice cheapest_split(const Problem& problem, int multiprocessors) {
    const int64_t input_width = std::max(problem.input_size, problem.layer_input_size(problem.layers - 1));
    const double input_share =
        static_cast<double>(input_width) / static_cast<double>(input_width + problem.hidden_size);
    Choice best{{}, INFINITY};
    for (int tile = 0; tile < std::ssize(kWarpTiles); ++tile) {
        for (int depth_warps = 2; depth_warps <= kWarps; depth_warps *= 2) {
            const Split split{
                tile, kWarpTiles[tile].weight_rows() / 2 / problem.shape().gates * 2,
                kWarpTiles[tile].batch_rows() * kWarps / depth_warps, depth_warps,
                std::clamp(static_cast<int>(std::lround(input_share * depth_warps)), 1, depth_warps - 1)};
            const double cost = step_cost(problem, split, input_width, multiprocessors);
            if (cost < best.step_cost) best = {split, cost};
        }
    }
    best.step_cost = with_shared_costs(problem, input_width, best.step_cost);
    return best;
}

class FusedSweeper final : public recurrent::Sweeper {
public:
    FusedSweeper(const Context& context, Primitives& primitives, const Problem& problem, const Choice& choice)
        : m_context(context), m_primitives(primitives), m_problem(problem), m_choice(choice) {
        const int64_t elements = problem.batch * padded(problem.hidden_size);
        const bool carries = problem.steps > 1;
        for (int lane = 0; lane < problem.directions; ++lane) {
            m_lanes[lane] = {
                {m_memory.book(elements, problem.dtype),
                 m_memory.book(carries ? elements : 0, problem.dtype)},
                m_memory.book(carries ? elements : 0, dtype::Float32()),
                m_memory.book(carries && problem.shape().has_cell_state ? elements : 0, dtype::Float32())};
        }
    }

    Needs needs() const override {
        return {.scratch_bytes = m_memory.bytes(),
                .aligned_recurrent_weight = true,
                .step_cost = m_choice.step_cost,
                .projects_inputs = true,
                .ragged_input_alignment = 1};
    }

    void run(std::span<const Sweep> sweeps, std::byte* scratch,
             Workspace /*matmul_workspace*/) const override {
        Step step{CellPlan::of(m_problem, sweeps), m_choice.split, {}};
        // The two directions' chunks may differ in length, and the longer goes first.
        const bool swaps = sweeps.back().steps > sweeps.front().steps;
        for (int index = 0; index < sweeps[swaps ? 1 : 0].steps; ++index) {
            size_t lanes = 0;
            for (; lanes < sweeps.size() && index < sweeps[swaps ? 1 - lanes : lanes].steps; ++lanes) {
                step.lanes[lanes] =
                    lane_at(sweeps[swaps ? 1 - lanes : lanes], index, m_lanes[lanes], scratch);
            }
            Launch(m_context, grid_of(m_problem, step.split, lanes), dim3(kWarps * 32),
                   kWarpTiles[step.split.tile].shared_bytes())
                .overlapped()
                .run(kernel_address(format_of(m_problem), step.split.tile), &step);
        }
    }

private:
    struct LaneScratch {
        Region operands[2], h, c;
    };

    Lane lane_at(const Sweep& sweep, int index, const LaneScratch& regions, std::byte* scratch) const {
        const auto view = [&](Region region, DType dtype) {
            return View::dense(region.in(scratch), dtype, 0, padded(m_problem.hidden_size));
        };
        const View operand = view(regions.operands[index % 2], m_problem.dtype);
        const View first = index == 0 ? first_operand(sweep, operand) : operand;
        const auto is_ragged = [](const View& rows, int64_t width) {
            return rows && (width % kPack != 0 || !rows.rows_aligned_to(kPack));
        };
        return {sweep.at_step(index, view(regions.h, dtype::Float32()), view(regions.c, dtype::Float32())),
                first,
                index + 1 < sweep.steps ? view(regions.operands[1 - index % 2], m_problem.dtype) : View{},
                is_ragged(sweep.inputs, sweep.input_width),
                first.data != operand.data && is_ragged(first, m_problem.hidden_size)};
    }

    /// The initial h itself where a product can take it and this launch does not overwrite it; else a copy.
    View first_operand(const Sweep& sweep, const View& staging) const {
        const View& h = sweep.h_in;
        const bool has_form = h.dtype == staging.dtype && h.column_stride == 1;
        if (!h || (has_form && (sweep.steps > 1 || h.data != sweep.h_out.data))) return h;
        const Transfer copy{.destination = staging,
                            .extent = {1, m_problem.batch, staging.row_stride},
                            .source = h,
                            .valid = {1, m_problem.batch, m_problem.hidden_size}};
        m_primitives.transfer({&copy, 1});
        return staging;
    }

    const Context& m_context;
    Primitives& m_primitives;
    Problem m_problem;
    Choice m_choice;
    MemoryPlan m_memory;
    LaneScratch m_lanes[kMostDirections];
};

class Fused final : public recurrent::SweepAlgorithm {
public:
    Fused(const Context& context, Primitives& primitives) : SweepAlgorithm(primitives), m_context(context) {
        for (const Format format : {Format::FLOAT16, Format::BFLOAT16, Format::TF32, Format::FLOAT32}) {
            for (int tile = 0; tile < std::ssize(kWarpTiles); ++tile) {
                check(cudaFuncSetAttribute(kernel_address(format, tile),
                                           cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           kWarpTiles[tile].shared_bytes()),
                      "loading the kernels");
            }
        }
    }

    const char* name() const override { return "fused_step"; }

private:
    Offer offer(const Problem& problem) const override {
        if (const char* reason = why_not_fusable(problem)) return {nullptr, {}, reason};
        if (problem.backward) return offer_backward(problem);
        if (problem.hidden_size > kMostGridHeight)
            return {nullptr, {}, "it takes at most 65535 hidden units"};
        return {std::make_unique<FusedSweeper>(m_context, primitives(), problem,
                                               cheapest_split(problem, m_context.multiprocessors)),
                recurrent::Schedule::within_budget(problem, problem.dtype, 1, false)};
    }

    Offer offer_backward(const Problem& problem) const {
        if (problem.steps > 1) return {nullptr, {}, "its backward takes a single step"};
        if (problem.has_resets) return {nullptr, {}, "its backward takes no resets"};
        return {make_backward_sweeper(m_context, problem), {.defers_state_product = true}};
    }

    const Context& m_context;
};

}  // namespace
}  // namespace fused_step

std::unique_ptr<recurrent::RecurrentAlgorithm> make_fused_step(const Context& context,
                                                               Primitives& primitives) {
    return std::make_unique<fused_step::Fused>(context, primitives);
}

}  // namespace rondo::cuda
