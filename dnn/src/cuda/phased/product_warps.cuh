#pragma once

#include "cuda/phased/mailbox.cuh"
#include "cuda/phased/tile_weights.cuh"

namespace rondo::cuda::phased {

/// Multiplies the block's tile by eight of its team's batch rows at a time.
template <Format format, bool backward, int kArchitecture>
class ProductWarps {
    static constexpr bool kScaled = element_bytes(format) == 4;
    static constexpr int kMessageDepth = kMessageBytes / element_bytes(format);
    /// What a message becomes in shared memory.
    using Staged = std::conditional_t<format == Format::TF32, Quad, uint4>;

public:
    __device__ __forceinline__ ProductWarps(const Job& job, int stage)
        : m_job(job),
          m_stage(job.plan.stages[stage]),
          m_part(job.division.stages[stage]),
          m_tiling(m_part.tiling) {
        const int block = blockIdx.x - m_tiling.first_block;
        m_first_column = block % m_tiling.row_tiles * kTileRows;
        m_depth_tile = block / m_tiling.row_tiles % m_tiling.depth_tiles;
        m_first_row = block / m_tiling.row_tiles / m_tiling.depth_tiles * m_tiling.team_rows;
    }

    __device__ __forceinline__ void run() const {
        const SlabReader<format, backward> reader(sweep_of(m_job), m_stage, column(), first_depth(),
                                                  m_tiling.slabs);
        m_tiling.streams ? sweep<true>(reader) : sweep<false>(reader);
    }

private:
    template <bool streams>
    __device__ __forceinline__ void sweep(const SlabReader<format, backward>& reader) const {
        const TileWeights<format, register_slabs(kArchitecture, streams), streams> weights(
            m_tiling, m_job.division.shared.tile + m_tiling.staged_bytes(), streamed_slabs(), reader);
        const float unscale = reader.unscale();

        const int end_row = min(m_first_row + m_tiling.team_rows, m_job.division.batch);
        int turn = 0;
        for (int step = 0; step < sweep_of(m_job).steps; ++step) {
            for (int row = m_first_row; row < end_row; row += kFragmentBatch, turn ^= 1) {
                const int rows = min(end_row - row, kFragmentBatch);
                if (m_seat.warp() < rows) stage_operand(step, row + m_seat.warp());
                const uint4* staged = staged_row<uint4>(min(line(), rows - 1)) + quarter();

                const unsigned destinations[] = {pinned(result_offset(row, rows, 0)),
                                                 pinned(result_offset(row, rows, 1))};
                sync_role<Role::PRODUCT>();
                if (m_first_column + m_seat.warp() * kWarpRows < m_stage.result.columns()) {
                    TileSums sums;
                    weights.multiply(sums, staged, line() < rows, turn);
                    post(step, destinations, sums, unscale);
                }
                sync_role<Role::PRODUCT>();
            }
        }
    }

    /// As fragment_line() and fragment_quarter().
    __device__ int line() const { return m_seat.lane() / 4; }
    __device__ int quarter() const { return m_seat.lane() % 4; }
    /// The thread's first column of the result.
    __device__ int column() const { return m_first_column + m_seat.thread / 4 * kThreadRows; }
    /// Where the message for one of the thread's two batch rows goes.
    __device__ unsigned result_offset(int first_row, int rows, int which) const {
        const int row = 2 * quarter() + which;
        const int columns = m_stage.result.columns();
        const unsigned offset = partial_offset(((first_row + row) * columns + column()) * sizeof(float),
                                               m_depth_tile, m_tiling.depth_tiles);
        return row < rows && column() < columns ? offset : Mailbox::kNowhere;
    }

    __device__ int first_depth() const { return m_depth_tile * m_tiling.slabs * slab_depth(format); }

    __device__ std::byte* streamed_slabs() const {
        const size_t earlier = (blockIdx.x - m_tiling.first_block) * m_tiling.streamed_slabs();
        return m_job.streamed + blockIdx.y * m_job.division.streamed_bytes + m_part.streamed_offset +
               earlier * kSlabBytes;
    }

    template <class T>
    __device__ T* staged_row(int row) const {
        return in_shared<T>(m_job.division.shared.tile + row * m_tiling.staged_pitch());
    }

    /// Float32 is scaled by the row's largest value in this tile, so that any range works.
    __device__ __forceinline__ void stage_operand(int step, int row) const {
        const int depth = m_stage.operand.columns();
        const int places = m_tiling.slabs * (slab_depth(format) / kMessageDepth);
        const int sent = min(places, (depth - first_depth()) / kMessageDepth) - m_seat.lane();
        const unsigned first =
            (row * depth + first_depth()) * element_bytes(format) + m_seat.lane() * kMessageBytes;
        uint4 messages[kMessagesInFlight];
        Mailbox(m_job, m_part.operand, step)
            .collect(
                messages, [&](int i) { return size_t{first} + i * kWarpSize * kMessageBytes; },
                [&](int i) { return i * kWarpSize < sent; });

        const Scale scale(kScaled ? largest_in_warp(messages, places) : 0);
        if (kScaled && m_seat.lane() == 0)
            in_shared<float>(SharedLayout::kScales)[m_seat.warp()] = scale.down;
        Staged* staged = staged_row<Staged>(m_seat.warp()) + m_seat.lane();
#pragma unroll
        for (int i = 0; i < kMessagesInFlight; ++i) {
            if (i % 2 == 0 && i * kWarpSize >= places) break;
            const Staged converted = staged_form(messages[i], scale.up);
            if (i * kWarpSize < pinned(places - m_seat.lane())) staged[i * kWarpSize] = converted;
        }
    }

    __device__ static float largest_in_warp(const uint4 (&messages)[kMessagesInFlight], int places) {
        float largest = 0;
#pragma unroll
        for (int i = 0; i < kMessagesInFlight; i += 2) {
            largest = fmaxf(largest, largest_of<2>(messages + i));
            if ((i + 2) * kWarpSize >= places) break;
        }
        return __uint_as_float(__reduce_max_sync(kWholeWarp, __float_as_uint(largest)));
    }

    __device__ static Staged staged_form(uint4 message, float scale) {
        const SplitQuad split(message, scale);
        if constexpr (format == Format::TF32) {
            return split.part[0];
        } else {
            return kScaled ? uint4{split.part[0].x, split.part[0].y, split.part[1].x, split.part[1].y}
                           : message;
        }
    }

    __device__ __forceinline__ void post(int step, const unsigned* destinations, const TileSums& sums,
                                         float unscale) const {
        const Mailbox mailbox(m_job, m_part.result, step);
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            const float scale =
                kScaled ? unscale * in_shared<float>(SharedLayout::kScales)[2 * quarter() + which] : 1;
            if (destinations[which] != Mailbox::kNowhere)
                mailbox.post(destinations[which], sums.message(which, scale));
        }
    }

    const Job& m_job;
    const Stage& m_stage;
    const StageJob& m_part;
    const Tiling& m_tiling;
    Seat m_seat{threadIdx.x};
    int m_first_column, m_depth_tile, m_first_row;
};

}  // namespace rondo::cuda::phased
