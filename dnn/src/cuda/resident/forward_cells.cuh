#pragma once

#include "cuda/resident/cell_inputs.cuh"
#include "cuda/resident/cell_links.cuh"

namespace rondo::cuda::resident {

template <class Config>
class ForwardCells {
    using Cell = typename Config::Cell;
    using Element = typename Config::Element;
    using Values = typename Config::Values;
    using Links = CellLinks<Config>;
    using Stage = typename CellInputs<Config>::Stage;
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kRows = Config::kRows;
    using Sums = GateSums<float, kShape.gates>;

    /// One row's step. The members are in the order in which they become known.
    struct Row {
        States carried;
        StepControl control;
        Zoneout<float> zoneouts[2];
        Sums sums[2];
        States previous, next;
        float saved[2][kShape.saved];
    };

public:
    __device__ __forceinline__ explicit ForwardCells(const Job& job)
        : m_job(job),
          m_sweep(sweep_of(job)),
          m_seat(job),
          m_states(job, m_seat),
          m_inputs(job, m_seat),
          m_links(job, m_seat),
          m_functions(m_sweep.options),
          m_projections(m_inputs.track(m_sweep.inputs)),
          m_outputs(m_inputs.track(m_sweep.outputs)),
          m_saved(m_inputs.track(m_sweep.saved)),
          m_real_units(Values::keeping(job.hidden_size - m_seat.unit)),
          m_output_units(settled(m_sweep.outputs ? job.hidden_size - m_seat.unit : 0)),
          m_saves(settled(m_sweep.saved ? 1 : 0) != 0) {}

    __device__ __forceinline__ void run() {
        m_inputs.for_each_turn([&](int step, int distance, Stage stage) { request(step, distance, stage); },
                               [&] { start(); }, [&](Turn turn, Stage stage) { take(turn, stage); });
        m_seat.for_each_tile(m_job.team, [&](int tile) { m_states.store(tile); });
    }

private:
    __device__ __forceinline__ void request(int step, int distance, Stage stage) const {
        std::byte* const projections = m_projections.at(step, distance);
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate)
            stage.request(gate, pair_at<Element>(projections, gate * m_job.plane));
    }

    __device__ __forceinline__ void start() {
#pragma unroll
        for (int index = 0; index < 2 * kShape.gates; ++index) {
            const int which = index % 2, gate = index / 2;
            const float recurrent = bias(recurrent::kRecurrentBias, gate, which);
            m_biases[which].input[gate] =
                bias(recurrent::kInputBias, gate, which) + (kShape.adds_sums ? recurrent : 0);
            m_biases[which].recurrent[gate] = kShape.adds_sums ? kNothing : recurrent;
        }
        m_seat.for_each_tile(m_job.team, [&](int tile) {
            m_states.load(tile);
            typename Links::Operands h;
#pragma unroll
            for (int row = 0; row < kRows; ++row) h[row][0] = hidden(m_states.at(tile, row));
            m_links.sender({0, tile})(h);
        });
    }

    __device__ float bias(recurrent::WeightKind kind, int gate, int which) const {
        const auto* const vector = reinterpret_cast<const Element*>(m_sweep.weights[kind].data);
        return vector != nullptr && m_seat.unit < m_job.plane
                   ? static_cast<float>(vector[gate * m_job.plane + m_seat.unit + which])
                   : 0;
    }

    __device__ static Values hidden(const States& states) {
        return Values::of(states.unit[0].h, states.unit[1].h);
    }

    __device__ __forceinline__ void take(Turn turn, Stage stage) const {
        const auto send = m_links.sender({turn.step + 1, turn.tile});
        Row rows[kRows];
#pragma unroll
        for (int row = 0; row < kRows; ++row)
            prepare(rows[row], m_states.at(turn.tile, row), stage.of_row(row));

        typename Links::Products products;
        typename Links::Operands h;
        m_links.receive(turn, products);
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            advance(rows[row], products[row]);
            h[row][0] = hidden(rows[row].next);
        }
        if (turn.step + 1 < m_inputs.steps()) send(h);

#pragma unroll
        for (int row = 0; row < kRows; ++row) m_states.at(turn.tile, row) = rows[row].next;
        m_seat.for_each_stored_row(m_job.team, turn.tile, [&](int row, int distance) {
            write_output(m_outputs.at(turn.step, distance), rows[row]);
            if (m_saves) save(m_saved.at(turn.step, distance), rows[row]);
        });
    }

    __device__ __forceinline__ void prepare(Row& row, const States& carried, Stage stage) const {
        row = {carried,
               m_inputs.control(stage),
               {m_inputs.zoneout(stage, 0), m_inputs.zoneout(stage, 1)},
               {m_biases[0], m_biases[1]}};
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            // An infinite x leaves NaN in the padding.
            const Values projection = stage[gate] & m_real_units;
#pragma unroll
            for (int which = 0; which < 2; ++which)
                row.sums[which].input[gate] = settled(row.sums[which].input[gate] + projection[which]);
        }
    }

    __device__ __forceinline__ void advance(Row& row, const float2* products) const {
        const StepControl control = row.control;
#pragma unroll
        for (int which = 0; which < 2; ++which) {
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate)
                row.sums[which].recurrent[gate] +=
                    control.across(which == 0 ? products[gate].x : products[gate].y);
            const State<float> carried = row.carried.unit[which];
            const State<float> previous =
                row.previous.unit[which] = {control.across(carried.h), control.across(carried.c)};
            const State<float> state =
                Cell::forward(m_functions, row.sums[which], previous, row.saved[which]);
            row.next.unit[which] = {
                control.if_live(row.zoneouts[which].blend(previous.h, state.h), carried.h),
                control.if_live(state.c, carried.c)};
        }
    }

    __device__ __forceinline__ void write_output(std::byte* y, const Row& row) const {
        const float first = row.control.if_live(row.next.unit[0].h),
                    second = row.control.if_live(row.next.unit[1].h);
        const bool paired = m_job.paired_outputs;
        if (paired && m_output_units > 0) pair_at<Element>(y, 0) = Values::of(first, second);
        if (!paired && m_output_units > 0) reinterpret_cast<Element*>(y)[0] = static_cast<Element>(first);
        if (!paired && m_output_units > 1) reinterpret_cast<Element*>(y)[1] = static_cast<Element>(second);
    }

    __device__ __forceinline__ void save(std::byte* saved, const Row& row) const {
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            pair_at<Element>(saved, plane * m_job.plane) =
                Values::of(row.saved[0][plane], row.saved[1][plane]);
        if (kShape.has_cell_state)
            pair_at<Element>(saved, m_job.saved_previous_c) =
                Values::of(row.previous.unit[0].c, row.previous.unit[1].c);
        pair_at<Element>(saved, m_job.saved_previous_h) = hidden(row.previous);
    }

    const Job& m_job;
    const recurrent::Sweep& m_sweep;
    Seat<kRows> m_seat;
    CarriedStates<Element, kRows> m_states;
    CellInputs<Config> m_inputs;
    Links m_links;
    typename Config::Functions m_functions;
    Track m_projections, m_outputs, m_saved;
    Values m_real_units;
    int m_output_units;
    bool m_saves;
    Sums m_biases[2];
};

}  // namespace rondo::cuda::resident
