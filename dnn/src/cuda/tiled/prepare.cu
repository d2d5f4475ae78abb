#include <cub/block/block_reduce.cuh>

#include "common/cells/step_control.h"
#include "common/device/pack.h"
#include "cuda/mma.cuh"
#include "cuda/tiled/prepare.h"

namespace rondo::cuda::tiled {
namespace {

constexpr int kPackThreads = 512;
constexpr int kChunks = kSlabDepth / kChunkDepth;

/// The grid is (slabs and then shares of the states, lanes).
RONDO_INLINE int slab_blocks(const Job& job) { return job.tiling.unit_tiles * job.tiling.slabs(); }

/// One slab of one tile's weights.
template <Format format>
class SlabPacker {
    using Element = ElementOf<format>;

public:
    __device__ explicit SlabPacker(const Job& job)
        : m_job(job),
          m_variant(job.tiling.variant),
          m_lane(job.lanes[blockIdx.y]),
          m_tile(blockIdx.x / job.tiling.slabs()),
          m_slab(blockIdx.x % job.tiling.slabs()),
          m_of_input(m_slab < job.tiling.input_slabs()) {}

    __device__ void run() const {
        std::byte* const slab =
            m_lane.slabs + (int64_t{m_tile} * m_job.tiling.slabs() + m_slab) * m_variant.slab_bytes(format);
        if constexpr (sizeof(Element) == 4) {
            pack_scaled(slab);
        } else {
#pragma unroll 2
            for (unsigned index = threadIdx.x; index < chunks(); index += kPackThreads) {
                const Chunk chunk = read(index);
                reinterpret_cast<uint4*>(slab)[chunk.place] = chunk.values[0];
            }
        }
        if (m_slab == 0 && !m_variant.backward && threadIdx.x < m_variant.sum_columns()) pack_bias();
    }

private:
    /// wgmma gives a thread two neighbours out of every eight columns or depths. This is the order that makes
    /// those a run of neighbours.
    template <int run>
    __device__ static int natural(unsigned position) {
        const unsigned within = position % (4 * run);
        return position - within + within % 8 / 2 * run + within / 8 * 2 + within % 2;
    }

    /// Eight depths of one column, and their place in a part.
    struct Chunk {
        uint4 values[kChunkDepth * sizeof(Element) / sizeof(uint4)] = {};
        int place = 0;
    };

    __device__ unsigned chunks() const { return m_variant.columns() * kChunks; }

    /// Neighbouring threads read neighbouring weights.
    __device__ __forceinline__ Chunk read(unsigned index) const {
        const bool backward = m_variant.backward;
        const View& weights =
            m_lane.sweep.weights[m_of_input ? recurrent::kInputWeight : recurrent::kRecurrentWeight];
        const int depths = m_of_input ? m_job.tiling.input_depth : m_job.tiling.state_depth;
        const int first_depth = (m_of_input ? m_slab : m_slab - m_job.tiling.input_slabs()) * kSlabDepth;
        const unsigned columns = m_variant.columns();
        const int column = backward ? index % columns : index / kChunks;
        const int position = (backward ? index / columns : index % kChunks) * kChunkDepth;
        const int plane = column / m_variant.units;
        const int unit =
            m_tile * m_variant.units + natural<run_length(format)>(column - plane * m_variant.units);
        // Only a Float32 operand passes through registers, which leaves just pairs of depths together.
        constexpr int kTogether = sizeof(Element) == 4 ? 2 : kChunkDepth;
        struct alignas(kTogether * sizeof(Element)) Run {
            Element value[kTogether];
        };
        Chunk chunk{.place = static_cast<int>(position / kChunkDepth * columns + column)};
#pragma unroll
        for (int k = 0; k < kChunkDepth; k += kTogether) {
            const int depth = first_depth + (sizeof(Element) == 4 ? natural<8>(position + k) : position + k);
            if (index >= chunks() || unit >= m_job.plane || depth >= depths) continue;
            Run& run = reinterpret_cast<Run*>(chunk.values)[k / kTogether];
            if (!backward) run = reinterpret_cast<const Run&>(weights.at<Element>(plane, unit, depth));
#pragma unroll
            for (int i = 0; backward && i < kTogether; ++i)
                run.value[i] = weights.at<Element>(0, depth + i, unit);
        }
        return chunk;
    }

    __device__ void pack_scaled(std::byte* slab) const {
        static_assert(kMostScaledColumns * kChunks <= 2 * kPackThreads);
        using Reduce = cub::BlockReduce<float, kPackThreads>;
        __shared__ typename Reduce::TempStorage room;
        __shared__ float largest;
        const Chunk own[] = {read(threadIdx.x), read(threadIdx.x + kPackThreads)};
        const float of_block = Reduce(room).Reduce(
            fmaxf(largest_of<2>(own[0].values), largest_of<2>(own[1].values)), ::cuda::maximum<>{});
        if (threadIdx.x == 0) largest = of_block;
        __syncthreads();

        const Scale scale(largest);
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            if (threadIdx.x + which * kPackThreads >= chunks()) break;
            const SplitQuad first(own[which].values[0], scale.up), second(own[which].values[1], scale.up);
#pragma unroll
            for (int part = 0; part < parts_of(format); ++part) {
                reinterpret_cast<uint4*>(slab + part * m_variant.part_bytes())[own[which].place] = {
                    first.part[part].x, first.part[part].y, second.part[part].x, second.part[part].y};
            }
        }
        if (threadIdx.x == 0)
            *reinterpret_cast<float*>(slab + parts_of(format) * m_variant.part_bytes()) = scale.down;
    }

    __device__ void pack_bias() const {
        const int plane = threadIdx.x / m_variant.units;
        const int unit = m_tile * m_variant.units + threadIdx.x % m_variant.units;
        const auto bias = [&](recurrent::WeightKind kind, bool adds, int gate) {
            const View& vector = m_lane.sweep.weights[kind];
            return vector && adds && unit < m_job.plane
                       ? static_cast<float>(vector.at<Element>(gate, 0, unit))
                       : 0.0F;
        };
        const bool extra = plane == m_job.gates;
        const bool set_apart = plane + 1 == m_job.gates && m_variant.sum_columns() > m_variant.columns();
        m_lane.biases[m_tile * m_variant.sum_columns() + threadIdx.x] =
            bias(recurrent::kInputBias, !extra, plane) +
            bias(recurrent::kRecurrentBias, !set_apart, extra ? plane - 1 : plane);
    }

    const Job& m_job;
    Variant m_variant;
    const Lane& m_lane;
    int m_tile, m_slab;
    bool m_of_input;
};

template <class Element>
__device__ void copy_in_states(const Job& job, const Lane& lane, unsigned pack) {
    const int row = pack / (job.plane / kPack), unit = pack * kPack - row * job.plane;
    if (row >= job.batch) return;
    Pack<float> h{}, c{};
    if (lane.sweep.h_in) add_pack<Platform>(h, lane.sweep.h_in, 0, row, unit, job.hidden_size - unit);
    if (lane.sweep.c_in) add_pack<Platform>(c, lane.sweep.c_in, 0, row, unit, job.hidden_size - unit);
    if (job.carries_h || job.tiling.variant.backward) reinterpret_cast<Pack<float>*>(lane.h)[pack] = h;
    if (lane.c != nullptr) reinterpret_cast<Pack<float>*>(lane.c)[pack] = c;
    if (job.tiling.variant.backward) return;
    const View& controls = lane.sweep.controls;
    const StepControl control = controls ? StepControl{controls.at<int32_t>(0, row, 0)} : StepControl{};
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

template <Format format>
__global__ void __launch_bounds__(kPackThreads) prepare_kernel(const __grid_constant__ Job job) {
    let_next_kernel_start();
    wait_for_earlier_kernels();
    if (blockIdx.x < slab_blocks(job)) return SlabPacker<format>(job).run();
    const Lane& lane = job.lanes[blockIdx.y];
    const unsigned index = (blockIdx.x - slab_blocks(job)) * kPackThreads + threadIdx.x;
    if (index / kWarpSize < job.tiling.row_groups) start_progress(job, lane, index / kWarpSize);
    copy_in_states<ElementOf<format>>(job, lane, index);
}

}  // namespace

void prepare(const Context& context, Format format, const Job& job) {
    const auto* const kernel = with_format(
        format, [&]<Format chosen>() { return reinterpret_cast<const void*>(prepare_kernel<chosen>); });
    const int state_blocks = ceil_div(job.batch * (job.plane / kPack), kPackThreads);
    Launch(context, dim3(slab_blocks(job) + state_blocks, job.lane_count), dim3(kPackThreads))
        .overlapped()
        .run(kernel, &job);
}

}  // namespace rondo::cuda::tiled
