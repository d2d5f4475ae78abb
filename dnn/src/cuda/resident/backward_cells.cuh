#pragma once

#include "cuda/resident/cell_thread.cuh"

namespace rondo::cuda::resident {

/// Its states are gradients. The one of h still lacks the product of the step before.
template <class Element, class Cell>
class BackwardCells : CellThread<Element, Cell, true> {
    using Base = CellThread<Element, Cell, true>;
    using Base::kShape;
    using Base::m_job;
    using Base::m_sweep;
    using Base::m_team;
    using typename Base::States;
    using Sums = GateSums<float, kShape.gates>;
    /// A cell with a cell state does not read the previous h, so one plane serves.
    static constexpr int kPreviousPlane = kShape.saved;
    static constexpr int kDyPlane = kShape.saved + 1;

public:
    __device__ __forceinline__ explicit BackwardCells(const Job& job) : Base(job) {}

    __device__ __forceinline__ void run() const {
        this->for_each_tile([&](int tile) { this->load_states(tile); });
        this->for_each_turn([&](Turn turn, int stage) { request(turn, stage); },
                            [&](Turn turn, int stage) { take(turn, stage); });
        this->for_each_tile([&](int tile) {
            this->states(tile) = completed_states({m_sweep.steps, tile});
            this->store_states(tile);
        });
    }

private:
    __device__ __forceinline__ void request(Turn turn, int stage) const {
        const Element* const saved = this->address(m_sweep.saved, turn);
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            this->prefetch(stage, plane, saved + plane * m_job.plane);
        this->prefetch(stage, kPreviousPlane,
                       saved + (kShape.has_cell_state ? m_job.saved_previous_c : m_job.saved_previous_h));
        // An absent dy leaves its plane zero.
        if (m_sweep.inputs) this->prefetch(stage, kDyPlane, this->address(m_sweep.inputs, turn));
    }

    /// The gradients that enter this turn.
    __device__ __forceinline__ States completed_states(Turn turn) const {
        States states = this->states(turn.tile);
        if (turn.step == 0) return states;
        float2 d_h[] = {{states.unit[0].h, states.unit[1].h}};
        this->m_channel.receive(turn.tile, turn.step - 1, this->m_member == 0);
        this->add_partials(d_h, {turn.step - 1, turn.tile}, m_team.blocks * m_team.depth_warps);
        states.unit[0].h = d_h[0].x;
        states.unit[1].h = d_h[0].y;
        return states;
    }

    __device__ __forceinline__ void take(Turn turn, int stage) const {
        const StepControl controls[] = {this->control(turn, stage, 0), this->control(turn, stage, 1)};
        typename Base::Values inputs[kDyPlane + 1];
#pragma unroll
        for (int plane = 0; plane <= kDyPlane; ++plane) inputs[plane] = this->staged(stage, plane);

        States states = completed_states(turn);
        Sums sums[2];
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            const StepControl control = controls[which];
            float saved[kShape.saved];
#pragma unroll
            for (int plane = 0; plane < kShape.saved; ++plane) saved[plane] = inputs[plane][which];
            const float previous = inputs[kPreviousPlane][which];
            const Zoneout<float> zoneout =
                m_job.zones_out ? this->zoneout(stage, which) : Zoneout<float>{false, 1};
            State<float>& state = states.unit[which];
            const float d_h = state.h + inputs[kDyPlane][which];
            const State<float> direct =
                Cell::backward(this->m_functions, saved, State<float>{previous, previous},
                               {zoneout.to_new(d_h), state.c}, sums[which]);
            state = {control.if_live(control.across(direct.h + zoneout.to_old(d_h)), state.h),
                     control.if_live(control.across(direct.c), state.c)};
        }
        hand_over(turn, controls, sums);

        this->states(turn.tile) = states;
        if (this->has_memory(turn.tile)) write_gradients(turn, controls, sums);
    }

    __device__ __forceinline__ void hand_over(Turn turn, const StepControl* controls,
                                              const Sums* sums) const {
        const int line = m_team.operand.offset + m_team.operand.start(turn.tile, turn.step) +
                         this->m_tile_row * m_team.operand.pitch;
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            if (!this->in_tile()) break;
            this->write(&shared_at<Element>(line) + gate * m_team.units + this->m_block_unit,
                        controls[0].across(sums[0].recurrent[gate]),
                        controls[1].across(sums[1].recurrent[gate]));
        }
        __syncwarp();
        Handoff::local(m_team, turn.tile).give();
    }

    __device__ __forceinline__ void write_gradients(Turn turn, const StepControl* controls,
                                                    const Sums* sums) const {
        Element* const row = this->address(m_sweep.outputs, turn);
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            Element* const input = row + gate * m_job.plane;
            this->write(input, controls[0].if_live(sums[0].input[gate]),
                        controls[1].if_live(sums[1].input[gate]));
            if (kShape.adds_sums) continue;
            this->write(input + m_job.recurrent_gradients, controls[0].if_live(sums[0].recurrent[gate]),
                        controls[1].if_live(sums[1].recurrent[gate]));
        }
    }
};

}  // namespace rondo::cuda::resident
