// What a cell thread has in both passes: its two units of one row per tile, their state, and their inputs.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "common/cells/step_control.h"
#include "cuda/resident/channel.cuh"

namespace rondo::cuda::resident {

/// Two neighbouring units.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
    T unit[2];

    __device__ static Pair of(float first, float second) {
        if constexpr (std::is_same_v<T, __half>) {
            const __half2 both = __floats2half2_rn(first, second);
            return {{both.x, both.y}};
        } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
            const __nv_bfloat162 both = __floats2bfloat162_rn(first, second);
            return {{both.x, both.y}};
        } else {
            return {{first, second}};
        }
    }
    __device__ float operator[](int which) const { return static_cast<float>(unit[which]); }
};

/// One step of one of a thread's tiles.
struct Turn {
    int step, tile;
};

template <class Element, class Cell, bool backward>
class CellThread {
protected:
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kPlanes = prefetched_planes(kShape, backward);
    static constexpr int kMaskPlane = kPlanes - 2;
    static constexpr int kControlPlane = kPlanes - 1;
    using Values = Pair<Element>;
    using States = Pair<State<float>>;

    /// A warp's inputs for one turn.
    struct Stage {
        Values plane[kPlanes][kWarpSize];
    };

    __device__ __forceinline__ explicit CellThread(const Job& job)
        : m_job(job), m_team(job.team), m_sweep(sweep_of(job)), m_channel(job), m_functions(m_sweep.options) {
        const int thread = threadIdx.x - kProductWarps * kWarpSize;
        m_group = thread / m_team.group_threads;
        m_member = thread - m_group * m_team.group_threads;
        // Neighbouring lanes take neighbouring rows, as a message of partial sums has them.
        const int row_pair = m_team.per_block_pairs.divide(m_member / 2);
        m_tile_row = 2 * row_pair + m_member % 2;
        m_block_unit = m_member / 2 * 2 - row_pair * m_team.units;
        m_unit = block_rank() * m_team.units + m_block_unit;
        m_first_row = job.first_row + team_index() * m_team.rows() + m_tile_row;
        m_partials = m_team.partials.offset + (in_tile() ? row_pair * m_team.partials.pitch +
                                                               (m_block_unit + m_member % 2) * sizeof(float2)
                                                         : 0);
        m_stages = m_team.prefetch_offset + thread / kWarpSize * kPrefetchDepth * sizeof(Stage) +
                   thread % kWarpSize * sizeof(Values);
    }

    __device__ bool in_tile() const { return m_tile_row < m_team.tile_rows; }
    __device__ int row(int tile) const { return m_first_row + tile * m_team.tile_rows; }
    /// Whether the thread's units lie in the padded buffers.
    __device__ bool has_memory(int tile) const {
        return in_tile() && m_unit < m_job.plane && row(tile) < m_job.batch;
    }
    __device__ bool is_real(int tile, int which) const {
        return has_memory(tile) && m_unit + which < m_job.hidden_size;
    }

    __device__ Element* address(const View& view, Turn turn) const {
        return reinterpret_cast<Element*>(view.data) +
               (turn.step * view.step_stride + row(turn.tile) * view.row_stride + m_unit);
    }
    __device__ static void write(Element* address, float first, float second) {
        *reinterpret_cast<Values*>(address) = Values::of(first, second);
    }

    __device__ States& states(int tile) const {
        return (&shared_at<States>(m_team.states_offset))[tile * m_team.group_threads + m_member];
    }

    __device__ __forceinline__ void for_each_tile(auto action) const {
#pragma unroll 1
        for (int tile = m_group; tile < m_team.tiles; tile += m_team.groups) action(tile);
    }

    __device__ __forceinline__ void load_states(int tile) const {
#pragma unroll 1
        for (int which = 0; which < 2; ++which) {
            if (!is_real(tile, which)) continue;
            states(tile).unit[which] = {load<Platform, float>(m_sweep.h_in, row(tile), m_unit + which),
                                        load<Platform, float>(m_sweep.c_in, row(tile), m_unit + which)};
        }
    }

    __device__ __forceinline__ void store_states(int tile) const {
#pragma unroll 1
        for (int which = 0; which < 2; ++which) {
            if (!is_real(tile, which)) continue;
            store<Platform>(m_sweep.h_out, row(tile), m_unit + which, states(tile).unit[which].h);
            store<Platform>(m_sweep.c_out, row(tile), m_unit + which, states(tile).unit[which].c);
        }
    }

    __device__ Values& staged(int stage, int plane) const {
        return shared_at<Values>(stage + plane * kWarpSize * sizeof(Values));
    }
    __device__ void prefetch(int stage, int plane, const Element* source) const {
        __pipeline_memcpy_async(&staged(stage, plane), source, sizeof(Values));
    }

    /// Calls take(turn, stage) for every turn in order, kPrefetchDepth - 1 turns after request(turn, stage).
    __device__ __forceinline__ void for_each_turn(auto request, auto take) const {
        const auto advance = [&](Turn& turn) {
            turn.tile += m_team.groups;
            if (turn.tile >= m_team.tiles) turn = {turn.step + 1, m_group};
        };
        const auto stage = [&](unsigned count) {
            return m_stages + static_cast<int>(count % kPrefetchDepth * sizeof(Stage));
        };
        Turn ahead{0, m_group};
        Turn turn = ahead;
#pragma unroll 1
        for (unsigned count = 0; turn.step < m_sweep.steps; ++count) {
            if (ahead.step < m_sweep.steps && has_memory(ahead.tile)) {
                request(ahead, stage(count));
                request_options(ahead, stage(count));
            }
            __pipeline_commit();
            advance(ahead);
            if (count < kPrefetchDepth - 1) continue;
            __pipeline_wait_prior(kPrefetchDepth - 1);
            take(turn, stage(count + 1));
            advance(turn);
        }
    }

    /// A padding unit acts like a row past its length.
    __device__ StepControl control(Turn turn, int stage, int which) const {
        const StepControl given =
            m_sweep.controls ? StepControl{reinterpret_cast<const int32_t&>(staged(stage, kControlPlane))}
                             : StepControl{};
        return is_real(turn.tile, which) ? given : StepControl::padding();
    }

    __device__ Zoneout<float> zoneout(int stage, int which) const {
        return {true, m_sweep.zoneout_mask ? staged(stage, kMaskPlane)[which]
                                           : static_cast<float>(m_sweep.zoneout_update)};
    }

    /// Adds the partial sums of every source, in a fixed order.
    template <int planes>
    __device__ __forceinline__ void add_partials(float2 (&sums)[planes], Turn turn, int sources) const {
        constexpr int kAtOnce = 8 / planes > 2 ? 8 : 2;
        const int source_pitch = m_team.row_pairs() * m_team.partials.pitch;
        int offset = m_partials + m_team.partials.start(turn.tile, turn.step);
        const auto add = [&]<int count>() {
#pragma unroll
            for (int index = 0; index < count * planes; ++index) {
                const int plane = index % planes;
                const float2 partial = shared_at<float2>(offset + index / planes * source_pitch +
                                                         plane * m_team.units * sizeof(float2));
                sums[plane] = {sums[plane].x + partial.x, sums[plane].y + partial.y};
            }
            offset += count * source_pitch;
        };
#pragma unroll 1
        for (; sources >= kAtOnce; sources -= kAtOnce) add.template operator()<kAtOnce>();
        if (kAtOnce > 4 && (sources & 4) != 0) add.template operator()<4>();
        if (kAtOnce > 2 && (sources & 2) != 0) add.template operator()<2>();
        if ((sources & 1) != 0) add.template operator()<1>();
    }

    const Job& m_job;
    const Team& m_team;
    const recurrent::Sweep& m_sweep;
    Channel<backward> m_channel;
    UsualFunctions<MathFor<Element>, float> m_functions;
    int m_group, m_member, m_tile_row, m_block_unit, m_unit, m_first_row;

private:
    __device__ __forceinline__ void request_options(Turn turn, int stage) const {
        if (m_sweep.zoneout_mask) prefetch(stage, kMaskPlane, address(m_sweep.zoneout_mask, turn));
        if (m_sweep.controls) {
            __pipeline_memcpy_async(&staged(stage, kControlPlane),
                                    &m_sweep.controls.template at<int32_t>(turn.step, row(turn.tile), 0),
                                    sizeof(int32_t));
        }
    }

    int m_partials, m_stages;
};

}  // namespace rondo::cuda::resident
