#pragma once

#include "cuda/resident/cell_thread.cuh"

namespace rondo::cuda::resident {

template <class Element, class Cell>
class ForwardCells : CellThread<Element, Cell, false> {
    using Base = CellThread<Element, Cell, false>;
    using Base::kShape;
    using Base::m_channel;
    using Base::m_job;
    using Base::m_sweep;
    using Base::m_team;
    using typename Base::States;
    using typename Base::Values;
    using Sums = GateSums<float, kShape.gates>;

public:
    __device__ __forceinline__ explicit ForwardCells(const Job& job) : Base(job) {
#pragma unroll
        for (int index = 0; index < 2 * kShape.gates; ++index) {
            const int which = index % 2, gate = index / 2;
            const float input = bias(recurrent::kInputBias, gate, which);
            const float recurrent = bias(recurrent::kRecurrentBias, gate, which);
            m_biases[which].input[gate] = kShape.adds_sums ? input + recurrent : input;
            m_biases[which].recurrent[gate] =
                kShape.adds_sums ? -0.0F : recurrent;  // adding -0 compiles to nothing
        }
    }

    __device__ __forceinline__ void run() const {
        this->for_each_tile([&](int tile) {
            this->load_states(tile);
            broadcast({0, tile}, this->states(tile));
        });
        this->for_each_turn([&](Turn turn, int stage) { request(turn, stage); },
                            [&](Turn turn, int stage) { take(turn, stage); });
        this->for_each_tile([&](int tile) { this->store_states(tile); });
    }

private:
    __device__ float bias(recurrent::WeightKind kind, int gate, int which) const {
        const View& vector = m_sweep.weights[kind];
        return vector && this->m_unit < m_job.plane
                   ? static_cast<float>(vector.at<Element>(gate, 0, this->m_unit + which))
                   : 0;
    }

    __device__ __forceinline__ void request(Turn turn, int stage) const {
        const Element* const inputs = this->address(m_sweep.inputs, turn);
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate)
            this->prefetch(stage, gate, inputs + gate * m_job.plane);
    }

    __device__ __forceinline__ void take(Turn turn, int stage) const {
        const States carried = this->states(turn.tile);
        const StepControl controls[] = {this->control(turn, stage, 0), this->control(turn, stage, 1)};
        Sums sums[] = {m_biases[0], m_biases[1]};
        float2 products[kShape.gates];
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            const Values input = this->staged(stage, gate);
            sums[0].input[gate] += input[0];
            sums[1].input[gate] += input[1];
            products[gate] = {0, 0};
        }

        Handoff::local(m_team, turn.tile).take();
        this->add_partials(products, turn, m_team.depth_warps);
        States previous, next;
        float saved[2][kShape.saved];
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            const StepControl control = controls[which];
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate)
                sums[which].recurrent[gate] +=
                    control.across(which == 0 ? products[gate].x : products[gate].y);
            previous.unit[which] = {control.across(carried.unit[which].h),
                                    control.across(carried.unit[which].c)};
            next.unit[which] =
                Cell::forward(this->m_functions, sums[which], previous.unit[which], saved[which]);
        }
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            State<float>& state = next.unit[which];
            if (m_job.zones_out) state.h = this->zoneout(stage, which).blend(previous.unit[which].h, state.h);
            state = {controls[which].if_live(state.h, carried.unit[which].h),
                     controls[which].if_live(state.c, carried.unit[which].c)};
        }
        if (turn.step + 1 < m_sweep.steps) broadcast({turn.step + 1, turn.tile}, next);

        this->states(turn.tile) = next;
        if (!this->has_memory(turn.tile)) return;
        if (m_sweep.outputs)
            write_output(turn, controls[0].if_live(next.unit[0].h), controls[1].if_live(next.unit[1].h));
        if (m_sweep.saved) save(turn, saved, previous);
    }

    /// The lanes that hold one message each gather all of it, and share out the peers.
    __device__ __forceinline__ void broadcast(Turn turn, const States& states) const {
        constexpr int kLanes = kMessageBytes / sizeof(Values);
        constexpr int kWordsPerLane = 4 / kLanes;
        const Values mine = Values::of(states.unit[0].h, states.unit[1].h);
        const int position = this->m_member / 2 % kLanes;
        const int first_lane = this->m_member - 2 * position;
        const auto word = [&](int index) {
            return __shfl_sync(kWholeWarp, reinterpret_cast<const unsigned*>(&mine)[index % kWordsPerLane],
                               first_lane + 2 * (index / kWordsPerLane));
        };
        const uint4 message{word(0), word(1), word(2), word(3)};
        const int offset =
            this->m_tile_row * m_team.operand.pitch + (this->m_unit - 2 * position) * sizeof(Element);
        const int peers = this->in_tile() ? m_channel.peers() : 0;
        m_channel.send(turn.tile, turn.step, [&](auto send) {
#pragma unroll 1
            for (int peer = position; peer < peers; peer += kLanes) send(peer, offset, message);
        });
        __syncwarp();
        m_channel.finish_sending(turn.tile);
    }

    __device__ __forceinline__ void write_output(Turn turn, float first, float second) const {
        Element* const y = this->address(m_sweep.outputs, turn);
        if (this->m_unit >= m_job.hidden_size) return;
        if (m_job.paired_outputs) return this->write(y, first, second);
        y[0] = static_cast<Element>(first);
        if (this->m_unit + 1 < m_job.hidden_size) y[1] = static_cast<Element>(second);
    }

    __device__ __forceinline__ void save(Turn turn, const float (&saved)[2][kShape.saved],
                                         const States& previous) const {
        Element* const row = this->address(m_sweep.saved, turn);
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            this->write(row + plane * m_job.plane, saved[0][plane], saved[1][plane]);
        if (kShape.has_cell_state)
            this->write(row + m_job.saved_previous_c, previous.unit[0].c, previous.unit[1].c);
        this->write(row + m_job.saved_previous_h, previous.unit[0].h, previous.unit[1].h);
    }

    Sums m_biases[2];
};

}  // namespace rondo::cuda::resident
