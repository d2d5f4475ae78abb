#pragma once

#include "cuda/resident/cell_inputs.cuh"
#include "cuda/resident/cell_links.cuh"
#include "cuda/resident/row_bounds.cuh"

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
    using Row = ForwardPair<Element, Cell>;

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

    /// Of the h that enters a step.
    __device__ __forceinline__ Scale scale_of(Turn turn, int row) const {
        if constexpr (!Config::kRoute.bounded()) return {};
        return !keeps_initial_h(kShape, Config::kOptions) && turn.step > 0
                   ? Scale(1)
                   : RowBounds::at(m_job.team, turn.tile, m_seat.tile_row + row);
    }

    __device__ static auto operand(const States& states, Scale scale) {
        return Pair<typename Config::Operand>::of(states.unit[0].h * scale.up, states.unit[1].h * scale.up);
    }

    __device__ __forceinline__ void start() {
        m_biases[0] = Row::biases(m_job, m_sweep, m_seat.unit);
        m_biases[1] = Row::biases(m_job, m_sweep, m_seat.unit + 1);
        m_seat.for_each_tile(m_job.team, [&](int tile) {
            m_states.load(tile);
            typename Links::Operands h;
#pragma unroll
            for (int row = 0; row < kRows; ++row)
                h[row][0] = operand(m_states.at(tile, row), scale_of({0, tile}, row));
            m_links.sender({0, tile})(h);
        });
    }

    __device__ __forceinline__ void take(Turn turn, Stage stage) const {
        const auto send = m_links.sender({turn.step + 1, turn.tile});
        Row rows[kRows];
        Scale scales[kRows], next_scales[kRows];
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            prepare(rows[row], m_states.at(turn.tile, row), stage.of_row(row));
            scales[row] = scale_of(turn, row);
            next_scales[row] = scale_of({turn.step + 1, turn.tile}, row);
        }

        typename Links::Products products;
        typename Links::Operands h;
        m_links.receive(turn, products);
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
#pragma unroll
            for (float2& product : products[row])
                product = {product.x * scales[row].down, product.y * scales[row].down};
            rows[row].advance(m_functions, products[row]);
            h[row][0] = operand(rows[row].next, next_scales[row]);
        }
        if (turn.step + 1 < m_inputs.steps()) send(h);

#pragma unroll
        for (int row = 0; row < kRows; ++row) m_states.at(turn.tile, row) = rows[row].next;
        m_seat.for_each_stored_row(m_job.team, turn.tile, [&](int row, int distance) {
            rows[row].write_output(m_job, m_outputs.at(turn.step, distance), m_output_units);
            if (m_saves) rows[row].save(m_job, m_saved.at(turn.step, distance));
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
    typename Row::Sums m_biases[2];
};

}  // namespace rondo::cuda::resident
