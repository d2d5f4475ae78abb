#pragma once

#include "cuda/resident/cell_thread.cuh"

namespace rondo::cuda::resident {

template <Format format, Route route, class Cell, bool options>
class ForwardCells : CellThread<format, route, Cell, options> {
    using Base = CellThread<format, route, Cell, options>;
    using Base::kShape;
    using Base::m_job;
    using Base::m_sweep;
    using Base::m_unit;
    using Base::values_at;
    using typename Base::Element;
    using typename Base::Values;
    using Sums = GateSums<float, kShape.gates>;

public:
    __device__ __forceinline__ explicit ForwardCells(const Job& job)
        : Base(job),
          m_inputs(this->track(m_sweep.inputs)),
          m_outputs(this->track(m_sweep.outputs)),
          m_saved(this->track(m_sweep.saved)),
          m_real_units(Values::keeping(job.hidden_size - m_unit)),
          m_output_units(settled(m_sweep.outputs ? job.hidden_size - m_unit : 0)) {}

    __device__ __forceinline__ void run() {
        const auto start = [&] {
            load_biases();
            this->for_each_tile([&](int tile) {
                this->load_states(tile);
                this->sender({0, tile})(
                    {Values::of(this->states(tile).unit[0].h, this->states(tile).unit[1].h)});
            });
        };
        this->for_each_turn([&](Turn turn, int stage) { request(turn, stage); }, start,
                            [&](Turn turn, int stage) { take(turn, stage); });
        this->for_each_tile([&](int tile) { this->store_states(tile); });
    }

private:
    __device__ __forceinline__ void load_biases() {
#pragma unroll
        for (int index = 0; index < 2 * kShape.gates; ++index) {
            const int which = index % 2, gate = index / 2;
            const auto bias = [&](recurrent::WeightKind kind) {
                const View& vector = m_sweep.weights[kind];
                return vector && m_unit < m_job.plane ? static_cast<float>(vector.template at<Element>(
                                                            0, 0, gate * m_job.plane + m_unit + which))
                                                      : 0;
            };
            const float recurrent = bias(recurrent::kRecurrentBias);
            m_biases[which].input[gate] = bias(recurrent::kInputBias) + (kShape.adds_sums ? recurrent : 0);
            m_biases[which].recurrent[gate] = kShape.adds_sums ? kNothing : recurrent;
        }
    }

    __device__ __forceinline__ void request(Turn turn, int stage) const {
        std::byte* const inputs = m_inputs.at(turn);
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate)
            this->prefetch(stage, gate, values_at(inputs, gate * m_job.plane));
    }

    __device__ __forceinline__ void take(Turn turn, int stage) const {
        const States carried = this->states(turn.tile);
        const StepControl control = this->control(stage);
        const Zoneout<float> zoneouts[] = {this->zoneout(stage, 0), this->zoneout(stage, 1)};
        const auto send = this->sender({turn.step + 1, turn.tile});
        Sums sums[] = {m_biases[0], m_biases[1]};
        float2 products[kShape.gates];
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            // An infinite x leaves NaN in the padding.
            const Values input = this->staged(stage, gate) & m_real_units;
#pragma unroll
            for (int which = 0; which < 2; ++which)
                sums[which].input[gate] = settled(sums[which].input[gate] + input[which]);
            products[gate] = {kNothing, kNothing};
        }

        this->receive(turn, products);
        States previous, next;
        float saved[2][kShape.saved];
#pragma unroll
        for (int which = 0; which < 2; ++which) {
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate)
                sums[which].recurrent[gate] +=
                    control.across(which == 0 ? products[gate].x : products[gate].y);
            const State<float> before = carried.unit[which];
            previous.unit[which] = {control.across(before.h), control.across(before.c)};
            const State<float> state =
                Cell::forward(this->m_functions, sums[which], previous.unit[which], saved[which]);
            next.unit[which] = {
                control.if_live(zoneouts[which].blend(previous.unit[which].h, state.h), before.h),
                control.if_live(state.c, before.c)};
        }
        if (turn.step + 1 < this->m_steps) send({Values::of(next.unit[0].h, next.unit[1].h)});

        this->states(turn.tile) = next;
        if (!this->is_stored(turn.tile)) return;
        write_output(turn, control.if_live(next.unit[0].h), control.if_live(next.unit[1].h));
        if (m_sweep.saved) save(turn, saved, previous);
    }

    __device__ __forceinline__ void write_output(Turn turn, float first, float second) const {
        std::byte* const y = m_outputs.at(turn);
        if (m_job.paired_outputs) {
            if (m_output_units > 0) values_at(y, 0) = Values::of(first, second);
            return;
        }
        if (m_output_units > 0) reinterpret_cast<Element*>(y)[0] = static_cast<Element>(first);
        if (m_output_units > 1) reinterpret_cast<Element*>(y)[1] = static_cast<Element>(second);
    }

    __device__ __forceinline__ void save(Turn turn, const float (&saved)[2][kShape.saved],
                                         const States& previous) const {
        std::byte* const row = m_saved.at(turn);
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            values_at(row, plane * m_job.plane) = Values::of(saved[0][plane], saved[1][plane]);
        if (kShape.has_cell_state)
            values_at(row, m_job.saved_previous_c) = Values::of(previous.unit[0].c, previous.unit[1].c);
        values_at(row, m_job.saved_previous_h) = Values::of(previous.unit[0].h, previous.unit[1].h);
    }

    Track m_inputs, m_outputs, m_saved;
    Values m_real_units;
    int m_output_units;
    Sums m_biases[2];
};

}  // namespace rondo::cuda::resident
