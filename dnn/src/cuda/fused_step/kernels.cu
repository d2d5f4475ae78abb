#include <utility>

#include "cuda/forward_pair.cuh"
#include "cuda/fused_step/step.h"
#include "cuda/state.cuh"
#include "cuda/warp_sums.cuh"

namespace rondo::cuda::fused_step {
namespace {

constexpr int kThreads = kWarps * kWarpSize;

__device__ const Lane& lane_of(const Step& step) { return step.lanes[blockIdx.z]; }
__device__ int first_row(const Step& step) { return blockIdx.x * step.split.rows; }
__device__ int first_unit(const Step& step) { return blockIdx.y * step.split.units; }

/// Lines of partial sums, by depth warp and then batch row. A line's weight rows are (pair of units, gate,
/// 2).
template <WarpTile tile>
__device__ float2& partial_sum(const Step& step, int depth_warp, int row, int pair_of_rows) {
    extern __shared__ float2 partial_sums[];
    return partial_sums[(depth_warp * step.split.rows + row) * (tile.pitch() / 2) + pair_of_rows];
}

template <Format format, WarpTile tile>
class WarpProduct {
    using Element = ElementOf<format>;
    static constexpr int kWeightLines = 2 * tile.weight_fragments;
    static constexpr int kLines = kWeightLines + tile.batch_fragments;

public:
    __device__ __forceinline__ explicit WarpProduct(const Step& step)
        : m_step(step),
          m_depth_warp(threadIdx.x / kWarpSize % step.split.depth_warps),
          m_first_row(threadIdx.x / kWarpSize / step.split.depth_warps * tile.batch_rows()) {}

    __device__ __forceinline__ void run() {
        const Lane& lane = lane_of(m_step);
        const int input_warps = m_step.split.input_warps;
        const bool of_input = m_depth_warp < input_warps;
        const View& operand = of_input ? lane.sweep.inputs : lane.operand;
        const int depth_bytes =
            operand ? (of_input ? lane.sweep.input_width : m_step.hidden_size) * sizeof(Element) : 0;
        const int share =
            round_up(ceil_div(depth_bytes, of_input ? input_warps : m_step.split.depth_warps - input_warps),
                     kPanelBytes);
        const int begin = (of_input ? m_depth_warp : m_depth_warp - input_warps) * share;
        const int end = min(begin + share, depth_bytes);
        aim(lane.sweep.weights[of_input ? recurrent::kInputWeight : recurrent::kRecurrentWeight], operand);
        wait_for_earlier_kernels();
        (of_input ? lane.ragged_input : lane.ragged_operand) ? add_depths<true>(begin, end)
                                                             : add_depths<false>(begin, end);
        deliver();
    }

private:
    /// A line outside the matrices repeats their last one; its results are never read.
    __device__ __forceinline__ void aim(const View& weights, const View& operand) {
#pragma unroll
        for (int line = 0; line < kWeightLines; ++line) {
            const int pair_of_rows = line / 2 * kFragmentSize / 2 + fragment_line();
            const int unit =
                min(first_unit(m_step) + pair_of_rows / m_step.gates * 2 + line % 2, m_step.plane - 1);
            m_lines[line] = reinterpret_cast<const std::byte*>(
                &weights.at<Element>(pair_of_rows % m_step.gates, unit, 0));
        }
#pragma unroll
        for (int fragment = 0; fragment < tile.batch_fragments; ++fragment) {
            const int row = min(first_row(m_step) + m_first_row + fragment * kFragmentBatch + fragment_line(),
                                m_step.batch - 1);
            m_lines[kWeightLines + fragment] =
                reinterpret_cast<const std::byte*>(&operand.at<Element>(0, row, 0));
        }
    }

    template <bool ragged>
    __device__ __forceinline__ void add_depths(int begin, int end) {
        // Single 16-bit elements take twice the registers.
        constexpr int kStretch = ragged && sizeof(Element) == 2 ? tile.stretch() / 2 : tile.stretch();
#pragma unroll 1
        for (int at = begin; at < end; at += kStretch * kPanelBytes) {
            uint4 loaded[kLines][kStretch];
            RaggedLoad<Element> pieces[kLines][kStretch];
#pragma unroll
            for (int index = 0; index < kLines * kStretch; ++index) {
                const int line = index % kLines, panel = index / kLines;
                const int offset = at + panel * kPanelBytes + fragment_quarter() * sizeof(uint4);
                const auto* const first = reinterpret_cast<const Element*>(m_lines[line] + offset);
                if (ragged && line >= kWeightLines) {
                    pieces[line][panel].start(first, (end - offset) / int{sizeof(Element)});
                } else {
                    loaded[line][panel] = load_if(offset < end, first);
                }
            }
            if constexpr (ragged) join_pieces<kWeightLines>(pieces, loaded);
            m_sums.add(loaded);
        }
    }

    __device__ __forceinline__ void deliver() const {
#pragma unroll
        for (int index = 0; index < tile.weight_fragments * tile.batch_fragments * 2; ++index) {
            const int second = index % 2, batch = index / 2 % tile.batch_fragments,
                      weight = index / 2 / tile.batch_fragments;
            const int row = m_first_row + batch * kFragmentBatch + 2 * fragment_quarter() + second;
            partial_sum<tile>(m_step, m_depth_warp, row, weight * kFragmentSize / 2 + fragment_line()) =
                m_sums.of[weight][batch].row[second];
        }
    }

    const Step& m_step;
    int m_depth_warp, m_first_row;
    /// The thread's lines of the weights, and then of the operand.
    const std::byte* m_lines[kLines];
    WarpSums<format, tile.weight_fragments, tile.batch_fragments> m_sums;
};

/// A thread's two units, for every few of the block's rows.
template <Format format, WarpTile tile, class Cell>
class CellEpilogue {
    using Element = ElementOf<format>;
    using Row = ForwardPair<Element, Cell>;
    static constexpr int kGates = Cell::kShape.gates;
    static constexpr int kPairs = tile.weight_rows() / 2 / kGates;
    static constexpr int kRowsAtOnce = kThreads / kPairs;

public:
    __device__ explicit CellEpilogue(const Step& step)
        : m_step(step),
          m_sweep(lane_of(step).sweep),
          m_pair(threadIdx.x % kPairs),
          m_unit(first_unit(step) + 2 * m_pair) {}

    __device__ __forceinline__ void run() const {
        const bool works = m_unit < m_step.plane && threadIdx.x < kRowsAtOnce * kPairs;
        const int rows = works ? min(m_step.split.rows, m_step.batch - first_row(m_step)) : 0;
        const typename Row::Sums biases[] = {Row::biases(m_step, m_sweep, m_unit),
                                             Row::biases(m_step, m_sweep, m_unit + 1)};
        int row = threadIdx.x / kPairs;
        Inputs inputs = request(row, rows);
        __syncthreads();
#pragma unroll 1
        for (; row < rows; row += kRowsAtOnce) {
            Row pair = arrive(std::exchange(inputs, request(row + kRowsAtOnce, rows)), biases);
            advance(pair, row);
            write(pair, first_row(m_step) + row);
        }
    }

private:
    /// What a row needs from global memory, asked for one row ahead.
    struct Inputs {
        Loaded<Element> h[2], c[2];
        StepControl control;
        Pair<Element> mask{};
    };

    __device__ std::byte* place(const View& view, int row) const {
        return reinterpret_cast<std::byte*>(&view.at<Element>(0, row, m_unit));
    }

    __device__ __forceinline__ Inputs request(int block_row, int rows) const {
        Inputs inputs;
        if (block_row >= rows) return inputs;
        const int row = first_row(m_step) + block_row;
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            if (m_unit + which >= m_step.hidden_size) continue;
            inputs.h[which].read(m_sweep.h_in, row, m_unit + which);
            if (Cell::kShape.has_cell_state) inputs.c[which].read(m_sweep.c_in, row, m_unit + which);
        }
        if (m_sweep.controls) inputs.control = {m_sweep.controls.at<int32_t>(0, row, 0)};
        if (m_sweep.zoneout_mask) inputs.mask = pair_at<Element>(place(m_sweep.zoneout_mask, row), 0);
        return inputs;
    }

    __device__ __forceinline__ Row arrive(const Inputs& inputs, const typename Row::Sums* biases) const {
        const auto state = [&](int which) {
            return State<float>{inputs.h[which].value(), inputs.c[which].value()};
        };
        const auto zoneout = [&](int which) {
            return Zoneout<float>{m_sweep.has_zoneout(), m_sweep.zoneout_mask
                                                             ? inputs.mask[which]
                                                             : static_cast<float>(m_sweep.zoneout_update)};
        };
        return {{{state(0), state(1)}}, inputs.control, {zoneout(0), zoneout(1)}, {biases[0], biases[1]}};
    }

    __device__ __forceinline__ void add_partials(float2* sums, int row, int first_warp, int end_warp) const {
#pragma unroll 2
        for (int warp = first_warp; warp < end_warp; ++warp) {
#pragma unroll
            for (int gate = 0; gate < kGates; ++gate) {
                const float2 partial = partial_sum<tile>(m_step, warp, row, m_pair * kGates + gate);
                sums[gate] = {sums[gate].x + partial.x, sums[gate].y + partial.y};
            }
        }
    }

    __device__ __forceinline__ void advance(Row& pair, int row) const {
        float2 of_input[kGates] = {}, of_state[kGates] = {};
        add_partials(of_input, row, 0, m_step.split.input_warps);
        add_partials(of_state, row, m_step.split.input_warps, m_step.split.depth_warps);
#pragma unroll
        for (int gate = 0; gate < kGates; ++gate) {
            // An infinite x leaves NaN in the padding.
            if (m_unit < m_step.hidden_size) pair.sums[0].input[gate] += of_input[gate].x;
            if (m_unit + 1 < m_step.hidden_size) pair.sums[1].input[gate] += of_input[gate].y;
        }
        pair.advance(FunctionsOf<format>(m_sweep.options), of_state);
    }

    __device__ __forceinline__ void write(const Row& pair, int row) const {
        const View& next_operand = lane_of(m_step).next_operand;
        if (next_operand) pair_at<Element>(place(next_operand, row), 0) = Row::hidden(pair.next);
        if (m_sweep.outputs)
            pair.write_output(m_step, place(m_sweep.outputs, row), m_step.hidden_size - m_unit);
        if (m_sweep.saved) pair.save(m_step, place(m_sweep.saved, row));
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            if (m_unit + which >= m_step.hidden_size) continue;
            write_state<Element>(m_sweep.h_out, row, m_unit + which, pair.next.unit[which].h);
            if (Cell::kShape.has_cell_state)
                write_state<Element>(m_sweep.c_out, row, m_unit + which, pair.next.unit[which].c);
        }
    }

    const Step& m_step;
    const recurrent::Sweep& m_sweep;
    int m_pair, m_unit;
};

template <Format format, int weight_fragments, int batch_fragments>
__global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    fused_step_kernel(const __grid_constant__ Step step) {
    constexpr WarpTile tile{weight_fragments, batch_fragments};
    let_next_kernel_start();
    WarpProduct<format, tile>(step).run();
    with_cell(step.cell, [&]<class Cell>() { CellEpilogue<format, tile, Cell>(step).run(); });
}

template <Format format, size_t... index>
const void* find_kernel(int tile, std::index_sequence<index...> /*tiles*/) {
    const void* const kernels[] = {reinterpret_cast<const void*>(
        fused_step_kernel<format, kWarpTiles[index].weight_fragments, kWarpTiles[index].batch_fragments>)...};
    return kernels[tile];
}

}  // namespace

const void* kernel_address(Format format, int tile) {
    return with_format(format, [&]<Format chosen>() {
        return find_kernel<chosen>(tile, std::make_index_sequence<kWarpTiles.size()>{});
    });
}

}  // namespace rondo::cuda::fused_step
