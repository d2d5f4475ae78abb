#include "common/cells/step_control.h"
#include "common/device/pack.h"
#include "cuda/tiled/prepare.h"
#include "cuda/tiled/row_scaler.cuh"
#include "cuda/tiled/slab_packer.cuh"

namespace rondo::cuda::tiled {
namespace {

/// The grid is (blocks of each kind in turn, lanes).
struct Blocks {
    int slabs, states, state_rows, input_rows;

    RONDO_INLINE explicit Blocks(const Job& job)
        : slabs(job.tiling.unit_tiles * job.tiling.slabs()),
          states(ceil_div(job.batch * (job.plane / kPack), kPackThreads)),
          state_rows(for_rows(job, job.batch, job.plane)),
          input_rows(for_rows(job, int64_t{job.rounds} * job.batch, job.tiling.input_depth)) {}

private:
    RONDO_INLINE static int for_rows(const Job& job, int64_t rows, int width) {
        const bool scales = job.tiling.variant.bounded && width > 0;
        return scales ? static_cast<int>(ceil_div(rows * lanes_for(width), kPackThreads)) : 0;
    }
};

__device__ StepControl first_control(const Lane& lane, int row) {
    const View& controls = lane.sweep.controls;
    return controls ? StepControl{controls.at<int32_t>(0, row, 0)} : StepControl{};
}

__device__ void scale_state(const Job& job, const Lane& lane, int64_t thread) {
    const View& h = lane.sweep.h_in;
    const int lanes = lanes_for(job.plane), row = static_cast<int>(thread >> (__ffs(lanes) - 1));
    const bool exists = row < job.batch;
    const float bound =
        RowScaler(&h.at<float>(0, row, 0), h.column_stride, exists && h ? job.hidden_size : 0, lanes)
            .convert(reinterpret_cast<__half*>(lane.operands) + row * job.plane, exists ? job.plane : 0, 1,
                     exists && first_control(lane, row).across(1) == 0);
    if (exists && (threadIdx.x & (lanes - 1)) == 0) lane.state_bounds[row] = bound;
}

__device__ void scale_input(const Job& job, const Lane& lane, int64_t thread) {
    // Keeps the scaled biases finite.
    constexpr float kLeastBound = 0x1p-16F;
    const int depth = job.tiling.input_depth, lanes = lanes_for(depth);
    const auto index = static_cast<unsigned>(thread >> (__ffs(lanes) - 1));
    const unsigned step = index / job.batch;
    const bool exists = step < lane.sweep.steps;
    const float bound = RowScaler(&lane.sweep.inputs.at<float>(step, index - step * job.batch, 0), 1,
                                  exists ? lane.sweep.input_width : 0, lanes)
                            .convert(reinterpret_cast<__half*>(lane.scaled_inputs) + int64_t{index} * depth,
                                     exists ? depth : 0, kLeastBound, false);
    if (exists && (threadIdx.x & (lanes - 1)) == 0) lane.input_bounds[index] = bound;
}

template <class Element>
__device__ void copy_in_states(const Job& job, const Lane& lane, unsigned pack) {
    const int row = pack / (job.plane / kPack), unit = pack * kPack - row * job.plane;
    if (row >= job.batch) return;
    Pack<float> h{}, c{};
    if (lane.sweep.h_in) add_pack<Platform>(h, lane.sweep.h_in, 0, row, unit, job.hidden_size - unit);
    if (lane.sweep.c_in) add_pack<Platform>(c, lane.sweep.c_in, 0, row, unit, job.hidden_size - unit);
    if (job.carries_h || job.tiling.variant.backward) reinterpret_cast<Pack<float>*>(lane.h)[pack] = h;
    if (lane.c != nullptr) reinterpret_cast<Pack<float>*>(lane.c)[pack] = c;
    if (job.tiling.variant.backward || job.tiling.variant.bounded) return;
    const StepControl control = first_control(lane, row);
    Pack<Element> operand;
#pragma unroll
    for (int i = 0; i < kPack; ++i) operand.value[i] = convert<Element>(control.across(h.value[i]));
    reinterpret_cast<Pack<Element>*>(lane.operands)[pack] = operand;
}

/// A row's live steps come first or last, so a bisection finds their other end. One warp takes a group of
/// rows.
__device__ void start_progress(const Job& job, const Lane& lane, int group) {
    const recurrent::Sweep& sweep = lane.sweep;
    const int rows = job.tiling.group_tiles() * kTileRows, end_row = min((group + 1) * rows, job.batch);
    int first = sweep.steps, end = 0;
    for (int row = group * rows + threadIdx.x % kWarpSize; sweep.controls && row < end_row;
         row += kWarpSize) {
        const auto is_live = [&](int step) {
            return (sweep.controls.at<int32_t>(step, row, 0) & StepControl::kLive) != 0;
        };
        const bool starts_live = is_live(0);
        int same = 0, other = sweep.steps;
        while (other - same > 1) {
            const int middle = same + (other - same) / 2;
            (is_live(middle) == starts_live ? same : other) = middle;
        }
        first = min(first, starts_live ? 0 : other);
        end = max(end, starts_live ? other : (other < sweep.steps ? sweep.steps : 0));
    }
    const Progress progress{0, __reduce_min_sync(kWholeWarp, first), __reduce_max_sync(kWholeWarp, end)};
    if (threadIdx.x % kWarpSize == 0) lane.progress[group] = progress;
}

template <Format format, bool bounded>
__global__ void __launch_bounds__(kPackThreads) prepare_kernel(const __grid_constant__ Job job) {
    let_next_kernel_start();
    const Blocks blocks(job);
    const Lane& lane = job.lanes[blockIdx.y];
    wait_for_earlier_kernels();
    if (blockIdx.x < blocks.slabs) return SlabPacker<format, bounded>(job).run();
    int block = blockIdx.x - blocks.slabs;
    const auto thread = [&] { return int64_t{block} * kPackThreads + threadIdx.x; };
    if (block < blocks.states) {
        if (thread() / kWarpSize < job.tiling.row_groups) start_progress(job, lane, thread() / kWarpSize);
        return copy_in_states<ElementOf<format>>(job, lane, thread());
    }
    if constexpr (bounded) {
        block -= blocks.states;
        if (block < blocks.state_rows) return scale_state(job, lane, thread());
        block -= blocks.state_rows;
        scale_input(job, lane, thread());
    }
}

}  // namespace

void prepare(const Context& context, Format format, const Job& job) {
    const auto* const kernel = job.tiling.variant.bounded
                                   ? reinterpret_cast<const void*>(prepare_kernel<Format::TF32, true>)
                                   : with_format(format, [&]<Format chosen>() {
                                         return reinterpret_cast<const void*>(prepare_kernel<chosen, false>);
                                     });
    const Blocks blocks(job);
    Launch(context,
           dim3(blocks.slabs + blocks.states + blocks.state_rows + blocks.input_rows, job.lane_count),
           dim3(kPackThreads))
        .overlapped()
        .run(kernel, &job);
}

}  // namespace rondo::cuda::tiled
