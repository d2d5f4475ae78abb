#pragma once

#include "cuda/resident/cell_thread.cuh"

namespace rondo::cuda::resident {

/// Its states are gradients. The one of h still lacks the product of the step before.
template <Format format, Route route, class Cell, bool options>
class BackwardCells : CellThread<format, route, Cell, options> {
    using Base = CellThread<format, route, Cell, options>;
    using Base::kShape;
    using Base::m_job;
    using Base::m_sweep;
    using Base::values_at;
    using typename Base::Values;
    /// A cell with a cell state does not read the previous h, so one plane serves.
    static constexpr int kPreviousPlane = kShape.saved;
    static constexpr int kDyPlane = kShape.saved + 1;

    struct Gradients {
        GateSums<float, kShape.gates> sums;
        State<float> direct;
    };

public:
    __device__ __forceinline__ explicit BackwardCells(const Job& job)
        : Base(job),
          m_dy(this->track(m_sweep.inputs)),
          m_gradients(this->track(m_sweep.outputs)),
          m_saved(this->track(m_sweep.saved)) {}

    __device__ __forceinline__ void run() const {
        this->for_each_turn([&](Turn turn, int stage) { request(turn, stage); },
                            [&] { this->for_each_tile([&](int tile) { this->load_states(tile); }); },
                            [&](Turn turn, int stage) { take(turn, stage); });
        this->for_each_tile([&](int tile) {
            const float2 product = product_before({this->m_steps, tile});
            this->states(tile).unit[0].h += product.x;
            this->states(tile).unit[1].h += product.y;
            this->store_states(tile);
        });
    }

private:
    __device__ __forceinline__ void request(Turn turn, int stage) const {
        std::byte* const saved = m_saved.at(turn);
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            this->prefetch(stage, plane, values_at(saved, plane * m_job.plane));
        this->prefetch(
            stage, kPreviousPlane,
            values_at(saved, kShape.has_cell_state ? m_job.saved_previous_c : m_job.saved_previous_h));
        // An absent dy leaves its plane zero.
        if (m_sweep.inputs) this->prefetch(stage, kDyPlane, values_at(m_dy.at(turn), 0));
    }

    __device__ __forceinline__ float2 product_before(Turn turn) const {
        float2 product[] = {{kNothing, kNothing}};
        if (turn.step > 0) this->receive({turn.step - 1, turn.tile}, product);
        return product[0];
    }

    /// One unit's gradients for this gradient of its new state.
    __device__ __forceinline__ Gradients gradients_of(const Values* inputs, int which, Zoneout<float> zoneout,
                                                      State<float> gradient) const {
        float saved[kShape.saved];
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane) saved[plane] = inputs[plane][which];
        const float previous = inputs[kPreviousPlane][which];
        Gradients result;
        result.direct = Cell::backward(this->m_functions, saved, State<float>{previous, previous},
                                       {zoneout.to_new(gradient.h), gradient.c}, result.sums);
        if (options) result.direct.h += zoneout.to_old(gradient.h);
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            result.sums.recurrent[gate] = settled(result.sums.recurrent[gate]);
            if (kShape.adds_sums) result.sums.input[gate] = result.sums.recurrent[gate];
        }
        return result;
    }

    /// Backward is linear in the incoming gradient. So all of the cell's maths runs before the wait, on what
    /// is known and on a dh of one, and only a multiply-add by the product is left for afterwards.
    __device__ __forceinline__ void take(Turn turn, int stage) const {
        States states = this->states(turn.tile);
        const StepControl control = this->control(stage);
        const auto send = this->sender(turn);
        Values inputs[kDyPlane + 1];
#pragma unroll
        for (int plane = 0; plane <= kDyPlane; ++plane) inputs[plane] = this->staged(stage, plane);
        Gradients known[2], slopes[2];
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            const Zoneout<float> zoneout = this->zoneout(stage, which);
            known[which] =
                gradients_of(inputs, which, zoneout,
                             {states.unit[which].h + inputs[kDyPlane][which], states.unit[which].c});
            slopes[which] = gradients_of(inputs, which, zoneout, {1, kNothing});
        }

        const float2 both = product_before(turn);
        const float products[] = {both.x, both.y};
        const auto total = [&](int which, auto part) {
            return fmaf(products[which], part(slopes[which]), part(known[which]));
        };
        const auto totals = [&](auto select, auto part) {
            return Values::of(select(total(0, part)), select(total(1, part)));
        };
        Values operand[kShape.gates];
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            operand[gate] = totals([&](float value) { return control.across(value); },
                                   [&](const Gradients& of) { return of.sums.recurrent[gate]; });
        }
        send(operand);

#pragma unroll
        for (int which = 0; which < 2; ++which) {
            State<float>& state = states.unit[which];
            state.h =
                control.if_live(control.across(total(which, [](const Gradients& of) { return of.direct.h; })),
                                state.h + products[which]);
            state.c = control.if_live(
                control.across(total(which, [](const Gradients& of) { return of.direct.c; })), state.c);
        }
        this->states(turn.tile) = states;
        if (!this->is_stored(turn.tile)) return;
        std::byte* const row = m_gradients.at(turn);
        const auto if_live = [&](float value) { return control.if_live(value); };
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            values_at(row, gate * m_job.plane) =
                totals(if_live, [&](const Gradients& of) { return of.sums.input[gate]; });
            if (kShape.adds_sums) continue;
            values_at(row, m_job.recurrent_gradients + gate * m_job.plane) =
                totals(if_live, [&](const Gradients& of) { return of.sums.recurrent[gate]; });
        }
    }

    Track m_dy, m_gradients, m_saved;
};

}  // namespace rondo::cuda::resident
