#pragma once

#include "cuda/backward_pair.cuh"
#include "cuda/resident/cell_inputs.cuh"
#include "cuda/resident/cell_links.cuh"

namespace rondo::cuda::resident {

/// Its states are gradients. The one of h still lacks the product of the step before.
template <class Config>
class BackwardCells {
    using Cell = typename Config::Cell;
    using Element = typename Config::Element;
    using Values = typename Config::Values;
    using Links = CellLinks<Config>;
    using Stage = typename CellInputs<Config>::Stage;
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kRows = Config::kRows;
    using Units = BackwardPair<Element, Cell>;
    static constexpr int kDyPlane = Units::kDyPlane;
    /// Backward is linear in the incoming gradient. Where latency counts, the cell's maths runs before the
    /// wait, on what is known and on a dh of one, and only a multiply-add by the product is left for
    /// afterwards.
    static constexpr bool kRunsAhead = kRows == 1;

    struct Gradients : BackwardUnit<Cell> {
        using BackwardUnit<Cell>::sums;
        using BackwardUnit<Cell>::direct;

        __device__ void settle() {
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate) {
                sums.recurrent[gate] = settled(sums.recurrent[gate]);
                if (kShape.adds_sums) sums.input[gate] = sums.recurrent[gate];
            }
        }

        __device__ void add(const Gradients& slope, float factor) {
#pragma unroll
            for (int gate = 0; gate < kShape.gates; ++gate) {
                sums.input[gate] = fmaf(factor, slope.sums.input[gate], sums.input[gate]);
                sums.recurrent[gate] = fmaf(factor, slope.sums.recurrent[gate], sums.recurrent[gate]);
            }
            direct = {fmaf(factor, slope.direct.h, direct.h), fmaf(factor, slope.direct.c, direct.c)};
        }
    };

    struct Row {
        States states;
        StepControl control;
        Gradients units[2], slopes[2];
    };

public:
    __device__ __forceinline__ explicit BackwardCells(const Job& job)
        : m_job(job),
          m_sweep(sweep_of(job)),
          m_seat(job),
          m_states(job, m_seat),
          m_inputs(job, m_seat),
          m_links(job, m_seat),
          m_functions(m_sweep.options),
          m_dy(m_inputs.track(m_sweep.inputs)),
          m_gradients(m_inputs.track(m_sweep.outputs)),
          m_saved(m_inputs.track(m_sweep.saved)),
          m_has_dy(settled(m_sweep.inputs ? 1 : 0) != 0) {}

    __device__ __forceinline__ void run() const {
        m_inputs.for_each_turn(
            [&](int step, int distance, Stage stage) { request(step, distance, stage); },
            [&] { m_seat.for_each_tile(m_job.team, [&](int tile) { m_states.load(tile); }); },
            [&](Turn turn, Stage stage) { take(turn, stage); });
        m_seat.for_each_tile(m_job.team, [&](int tile) {
            typename Links::Products products;
            m_links.receive({m_inputs.steps() - 1, tile}, products);
#pragma unroll
            for (int row = 0; row < kRows; ++row) add_product(m_states.at(tile, row), products[row][0]);
            m_states.store(tile);
        });
    }

private:
    __device__ __forceinline__ void request(int step, int distance, Stage stage) const {
        Units::request_saved(m_job, m_saved.at(step, distance), stage);
        if (m_has_dy) stage.request(kDyPlane, pair_at<Element>(m_dy.at(step, distance), 0));
    }

    __device__ static void add_product(States& states, float2 product) {
        states.unit[0].h += product.x;
        states.unit[1].h += product.y;
    }

    __device__ __forceinline__ void take(Turn turn, Stage stage) const {
        const auto send = m_links.sender(turn);
        Row rows[kRows];
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            rows[row] = {m_states.at(turn.tile, row), m_inputs.control(stage.of_row(row))};
            if (kRunsAhead) differentiate(rows[row], stage.of_row(row));
        }

        typename Links::Products products = {};
        typename Links::Operands operands;
        if (turn.step > 0) m_links.receive({turn.step - 1, turn.tile}, products);
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            complete(rows[row], stage.of_row(row), products[row][0], operands[row]);
        }
        send(operands);

#pragma unroll
        for (int row = 0; row < kRows; ++row) m_states.at(turn.tile, row) = passed_back(rows[row]);
        m_seat.for_each_stored_row(m_job.team, turn.tile, [&](int row, int distance) {
            Units::write(m_job, m_gradients.at(turn.step, distance), rows[row].control, rows[row].units[0],
                         rows[row].units[1]);
        });
    }

    __device__ __forceinline__ void differentiate(Row& row, Stage stage) const {
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            const State<float> state = row.states.unit[which];
            row.units[which] = gradients_of(stage, which, {state.h + stage[kDyPlane][which], state.c});
            if (kRunsAhead) row.slopes[which] = gradients_of(stage, which, {1, kNothing});
        }
#pragma unroll
        for (int which = 0; kRunsAhead && which < 2; ++which) {
            row.units[which].settle();
            row.slopes[which].settle();
        }
    }

    __device__ __forceinline__ Gradients gradients_of(Stage stage, int which, State<float> gradient) const {
        return {Units::differentiate(m_functions, stage, which, gradient, m_inputs.zoneout(stage, which))};
    }

    __device__ __forceinline__ void complete(Row& row, Stage stage, float2 product, Values* operands) const {
        add_product(row.states, product);
        if constexpr (kRunsAhead) {
            row.units[0].add(row.slopes[0], product.x);
            row.units[1].add(row.slopes[1], product.y);
        } else {
            differentiate(row, stage);
        }
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate)
            operands[gate] = Units::operand(row.control, gate, row.units[0], row.units[1]);
    }

    __device__ __forceinline__ static States passed_back(const Row& row) {
        return {{row.units[0].passed_back(row.control, row.states.unit[0]),
                 row.units[1].passed_back(row.control, row.states.unit[1])}};
    }

    const Job& m_job;
    const recurrent::Sweep& m_sweep;
    Seat<kRows> m_seat;
    CarriedStates<Element, kRows> m_states;
    CellInputs<Config> m_inputs;
    Links m_links;
    typename Config::Functions m_functions;
    Track m_dy, m_gradients, m_saved;
    bool m_has_dy;
};

}  // namespace rondo::cuda::resident
