// What a cell thread has in both passes: its two units of one row per tile, their state, their inputs, and
// its two links to the product warps. A unit in the padding sees zero inputs and weights, and stays harmless.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "common/cells/step_control.h"
#include "cuda/pair.cuh"
#include "cuda/resident/fragments.cuh"
#include "cuda/resident/mailbox.cuh"
#include "cuda/resident/signals.cuh"

namespace rondo::cuda::resident {

/// Unlike +0, adding this compiles to nothing.
constexpr float kNothing = -0.0F;

struct alignas(16) States {
    State<float> unit[2];
};

/// Where one thread's elements of a view lie, turn by turn.
struct Track {
    std::byte* origin;
    int64_t step_bytes, tile_bytes;

    __device__ std::byte* at(Turn turn) const {
        return origin + (static_cast<unsigned>(turn.step) * step_bytes +
                         static_cast<unsigned>(turn.tile) * tile_bytes);
    }
};

/// Without `options` there are no lengths, resets or zoneout, and their selects compile to nothing.
template <Format format, Route route, class Cell, bool options>
class CellThread {
protected:
    using Element = ElementOf<format>;
    using Values = Pair<Element>;
    using Math = std::conditional_t<format == Format::FLOAT32, AccurateMath, FastMath>;
    static constexpr CellShape kShape = Cell::kShape;
    /// The values of a unit that go into the product, and that come out of it.
    static constexpr int kOperands = route.backward() ? kShape.gates : 1;
    static constexpr int kProducts = route.backward() ? 1 : kShape.gates;

    __device__ __forceinline__ explicit CellThread(const Job& job)
        : m_job(job),
          m_team(job.team),
          m_sweep(sweep_of(job)),
          m_functions(m_sweep.options),
          m_steps(settled(m_sweep.steps)) {
        const int thread = threadIdx.x - kProductThreads;
        m_group = thread / m_team.group_threads;
        m_member = thread - m_group * m_team.group_threads;
        // Neighbouring lanes take neighbouring rows, as a message of partial sums has them.
        const int row_pair = m_team.per_block_pairs.divide(m_member / 2);
        const int tile_row = 2 * row_pair + m_member % 2;
        const int block_unit = m_member / 2 * 2 - row_pair * m_team.units;
        m_in_tile = tile_row < m_team.tile_rows;
        m_unit = block_rank() * m_team.units + block_unit;
        m_first_row = job.first_row + team_index() * m_team.rows() + tile_row;
        m_stored_tiles = settled(
            m_in_tile && m_unit < job.plane ? ceil_div(job.batch - m_first_row, m_team.tile_rows) : 0);
        m_stages = settled(shared_address(m_team.prefetch_offset +
                                          thread / kWarpSize * kPrefetchDepth * kStageBytes +
                                          thread % kWarpSize * sizeof(Values)));
        m_states = settled(shared_address(m_team.states_offset + m_member * sizeof(States)));

        const int gathered =
            row_pair * m_team.row_pair_pitch + (block_unit + m_member % 2) * m_team.thread_pitch;
        m_partials =
            settled(shared_address(m_team.partials_offset + (route.scatters() ? m_member * sizeof(float2)
                                                                              : (m_in_tile ? gathered : 0))));
        const int first_depth = route.scatters() ? block_unit : m_unit - 2 * message_position();
#pragma unroll
        for (int plane = 0; plane < kOperands; ++plane) {
            const int offset = operand_offset(
                tile_row, (plane * (m_team.depth / kOperands) + first_depth) * sizeof(Element));
            m_operands[plane] =
                settled(route.polls() && !route.scatters() ? offset : shared_address(kBarrierBytes + offset));
        }
        if constexpr (options) {
            m_controls = track(m_sweep.controls, sizeof(int32_t), 0);
            m_masks = track(m_sweep.zoneout_mask);
            m_zones_out = m_sweep.has_zoneout();
            m_update = static_cast<float>(m_sweep.zoneout_update);
        }
    }

    // ---- global memory

    /// Whether the thread's units lie in the padded buffers.
    __device__ bool is_stored(int tile) const { return tile < m_stored_tiles; }

    __device__ Track track(const View& view, int element_bytes, int column) const {
        return {view.data + (m_first_row * view.row_stride + column) * element_bytes,
                view.step_stride * element_bytes, m_team.tile_rows * view.row_stride * element_bytes};
    }
    __device__ Track track(const View& view) const { return track(view, sizeof(Element), m_unit); }

    __device__ static Values& values_at(std::byte* row, int column) {
        return *reinterpret_cast<Values*>(row + static_cast<unsigned>(column * sizeof(Element)));
    }

    __device__ States& states(int tile) const {
        return shared_at<States>(m_states + tile * m_team.tile_bytes);
    }

    __device__ __forceinline__ void for_each_tile(auto action) const {
#pragma unroll 1
        for (int tile = m_group; tile < m_team.tiles; tile += m_team.groups) action(tile);
    }

    /// Calls visit(state, row, unit) for those of the thread's two units that exist.
    __device__ __forceinline__ void for_each_state(int tile, auto visit) const {
#pragma unroll 1
        for (int which = 0; which < 2 && is_stored(tile) && m_unit + which < m_job.hidden_size; ++which) {
            visit(states(tile).unit[which], m_first_row + tile * m_team.tile_rows, m_unit + which);
        }
    }

    __device__ __forceinline__ void load_states(int tile) const {
        for_each_state(tile, [&](State<float>& state, int row, int unit) {
            state = {load<Platform, float>(m_sweep.h_in, row, unit),
                     load<Platform, float>(m_sweep.c_in, row, unit)};
        });
    }

    __device__ __forceinline__ void store_states(int tile) const {
        for_each_state(tile, [&](State<float> state, int row, int unit) {
            store<Platform>(m_sweep.h_out, row, unit, state.h);
            store<Platform>(m_sweep.c_out, row, unit, state.c);
        });
    }

    // ---- prefetched inputs

    __device__ static Values& staged(int stage, int plane) {
        return shared_at<Values>(stage + plane * kWarpSize * sizeof(Values));
    }
    __device__ static void prefetch(int stage, int plane, const Values& source) {
        __pipeline_memcpy_async(&staged(stage, plane), &source, sizeof(Values));
    }

    /// Calls request(turn, stage) for every turn in order, start() after the first few, and take(turn, stage)
    /// when a turn's inputs have come.
    __device__ __forceinline__ void for_each_turn(auto request, auto start, auto take) const {
        const auto after = [&](Turn turn) {
            return turn.tile + m_team.groups < m_team.tiles ? Turn{turn.step, turn.tile + m_team.groups}
                                                            : Turn{turn.step + 1, m_group};
        };
        Turn ahead{0, m_group};
        const auto request_next = [&](int stage) {
            if (ahead.step < m_steps && is_stored(ahead.tile)) {
                request(ahead, stage);
                if constexpr (options) request_options(ahead, stage);
            }
            __pipeline_commit();
            ahead = after(ahead);
        };
#pragma unroll 1
        for (int count = 0; count < kPrefetchDepth; ++count) request_next(m_stages + count * kStageBytes);
        start();
        unsigned count = 0;
#pragma unroll 1
        for (Turn turn{0, m_group}; turn.step < m_steps; turn = after(turn)) {
            const int stage = m_stages + count++ % kPrefetchDepth * kStageBytes;
            __pipeline_wait_prior(kPrefetchDepth - 1);
            take(turn, stage);
            request_next(stage);
        }
    }

    __device__ StepControl control(int stage) const {
        return options && m_sweep.controls
                   ? StepControl{static_cast<int32_t>(staged(stage, kControlPlane).word[0])}
                   : StepControl{};
    }

    __device__ Zoneout<float> zoneout(int stage, int which) const {
        if (!options) return {false, 1};
        return {m_zones_out, m_sweep.zoneout_mask ? staged(stage, kMaskPlane)[which] : m_update};
    }

    // ---- links to the product warps

    /// Waits for the turn's partial sums and adds them to `sums` in a fixed order.
    __device__ __forceinline__ void receive(Turn turn, float2 (&sums)[kProducts]) const {
        const int partials = settled(m_partials + turn.partials<route>(m_team));
        const auto signal = partials_signal<route>(m_team, turn);
        // The branch comes before the wait, and each count of sources is one burst of loads after it.
        const auto receive_from = [&]<int sources>() {
            signal.take(m_member == 0);
            add_partials<sources>(partials, sums);
        };
        if (most_sources(route) > 8 && m_team.sources > 8) {
            receive_from.template operator()<most_sources(route)>();
        } else if (m_team.sources > 4) {
            receive_from.template operator()<8>();
        } else if (m_team.sources > 2) {
            receive_from.template operator()<4>();
        } else if (m_team.sources > 1) {
            receive_from.template operator()<2>();
        } else {
            receive_from.template operator()<1>();
        }
    }

    /// Returns a function that makes `values` the turn's operand. Its addresses are ready by then.
    __device__ __forceinline__ auto sender(Turn turn) const {
        return [this, signal = operand_signal<route>(m_team, turn), copy = settled(turn.operand(m_team)),
                mailbox = Mailbox(m_job, turn, 0)](const Values(&values)[kOperands]) {
#pragma unroll
            for (int plane = 0; plane < kOperands; ++plane) {
                if constexpr (route.scatters() || route.exchange == Exchange::LOCAL) {
                    if (m_in_tile)
                        shared_at<Values>(m_operands[plane] + copy +
                                          (route.scatters() ? 0 : message_position() * sizeof(Values))) =
                            values[plane];
                } else if constexpr (route.polls()) {
                    const uint4 message = whole_message(values[plane]);
                    if (m_in_tile && message_position() == plane % kMessageLanes)
                        mailbox.post(m_operands[plane], message);
                } else {
                    broadcast(signal, m_operands[plane] + copy, whole_message(values[plane]));
                }
            }
            signal.give();
        };
    }

    const Job& m_job;
    const Team& m_team;
    const recurrent::Sweep& m_sweep;
    UsualFunctions<Math, float> m_functions;
    int m_steps, m_unit;

private:
    static constexpr int kPlanes = prefetched_planes(kShape, route.backward());
    static constexpr int kMaskPlane = kPlanes - 2;
    static constexpr int kControlPlane = kPlanes - 1;
    static constexpr int kStageBytes = kPlanes * kWarpSize * sizeof(Values);
    /// The lanes whose values make up one message.
    static constexpr int kMessageLanes = kMessageBytes / sizeof(Values);

    __device__ static int message_position() { return threadIdx.x / 2 % kMessageLanes; }

    __device__ __forceinline__ static uint4 whole_message(Values mine) {
        const auto word = [&](int index) {
            return __shfl_sync(kWholeWarp, mine.word[index % Values::kWords],
                               threadIdx.x % 2 + 2 * (index / Values::kWords), 2 * kMessageLanes);
        };
        return {word(0), word(1), word(2), word(3)};
    }

    /// The lanes that hold one message share out the peers.
    __device__ __forceinline__ void broadcast(const auto& signal, int address, uint4 message) const {
        const int peers = m_in_tile ? m_team.blocks - message_position() : 0;
#pragma unroll
        for (int peer = 0; peer < kMostClusterBlocks; peer += kMessageLanes) {
            if (peer < peers) signal.send(peer + message_position(), address, message);
        }
    }

    template <int sources>
    __device__ __forceinline__ static void add_partials(int address, float2 (&sums)[kProducts]) {
        constexpr int kCount = sources * kProducts;
        float2 partials[kCount + 1];
#pragma unroll
        for (int index = 0; index < kCount; index += route.scatters() ? 1 : 2) {
            if constexpr (route.scatters()) {
                partials[index] = shared_at<float2>(address + index * kSourceBytes);
            } else {
                const float4 two = shared_at<float4>(address + index * sizeof(float2));
                partials[index] = {two.x, two.y};
                partials[index + 1] = {two.z, two.w};
            }
        }
        const auto add = [](float2& sum, float2 more) { sum = {sum.x + more.x, sum.y + more.y}; };
        // One value alone is summed as two chains; several already fill the pipeline.
        constexpr int kChains = kProducts == 1 && sources > 2 ? 2 : kProducts;
#pragma unroll
        for (int index = kChains; index < kCount; ++index) add(partials[index % kChains], partials[index]);
#pragma unroll
        for (int chain = 0; chain < kChains; ++chain) add(sums[chain % kProducts], partials[chain]);
    }

    __device__ __forceinline__ void request_options(Turn turn, int stage) const {
        if (m_sweep.zoneout_mask) prefetch(stage, kMaskPlane, values_at(m_masks.at(turn), 0));
        if (m_sweep.controls)
            __pipeline_memcpy_async(&staged(stage, kControlPlane), m_controls.at(turn), sizeof(int32_t));
    }

    int m_group, m_member, m_first_row, m_stored_tiles;
    bool m_in_tile, m_zones_out;
    /// Addresses of the thread's own places in the first tile.
    int m_stages, m_states, m_partials, m_operands[kOperands];
    Track m_controls, m_masks;
    float m_update;
};

}  // namespace rondo::cuda::resident
