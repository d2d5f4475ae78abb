#pragma once

#include "cuda/backward_pair.cuh"
#include "cuda/compact/controls.cuh"
#include "cuda/compact/input_product.cuh"
#include "cuda/compact/state_product.cuh"
#include "cuda/prefetched.cuh"

namespace rondo::cuda::compact {

/// Its states are gradients. The cell's activations need no product, so they fill the gaps in one.
template <class Seat>
class BackwardWarp {
    using Cell = typename Seat::Cell;
    using Element = typename Seat::Element;
    using Values = typename Seat::Values;
    using Row = BackwardPair<Element, Cell>;
    using Stage = Prefetched<Values, prefetched_planes(Cell::kShape)>;
    static constexpr int kRows = Seat::kRows;

public:
    __device__ __forceinline__ explicit BackwardWarp(const Seat& seat)
        : m_seat(seat),
          m_controls(seat),
          m_chain(seat),
          m_functions(seat.sweep.options),
          m_unrequested(settled(seat.sweep.steps)),
          m_first_stage{
              settled(shared_address(seat.layout.prefetch_offset + lane_index() * sizeof(Values) +
                                     threadIdx.x / kWarpSize * kPrefetchDepth * kRows * Stage::kRowBytes))},
          m_stage(m_first_stage) {
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            m_dy[row] = seat.cursor(seat.sweep.inputs, row, seat.job.plane);
            m_saved[row] = seat.cursor(seat.sweep.saved, row, seat.job.plane);
            m_gradients[row] = seat.cursor(seat.sweep.outputs, row, seat.job.plane);
        }
    }

    __device__ __forceinline__ void run() {
#pragma unroll 1
        for (int step = 0; step < kPrefetchDepth; ++step) request_next();
        const CarriedStates<Seat> given(m_seat);
        StateProduct<Seat> state_product(m_seat);
        const InputProduct<Seat> input_product(m_seat);
#pragma unroll
        for (int row = 0; row < kRows; ++row) m_states[row] = given.initial(row);
        // A first product of zeros keeps every step alike.
        for_each_step(
            settled(m_seat.sweep.steps), input_product, m_chain,
            [&](int group, auto&) { m_controls.begin(group); },
            [&](auto from_above) { take(state_product, from_above); });
        add_product(state_product);
        CarriedStates<Seat>::store(m_seat, m_states);
    }

private:
    /// Fills the current stage, and goes on to the oldest.
    __device__ __forceinline__ void request_next() {
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            const Stage stage = m_stage.of_row(row);
            if (m_unrequested > 0 && m_saved[row])
                Row::request_saved(m_seat.job, m_saved[row].bytes(), stage);
            if (m_unrequested > 0 && m_dy[row])
                stage.request(Row::kDyPlane, pair_at<Element>(m_dy[row].bytes(), 0));
            m_saved[row].advance();
            m_dy[row].advance();
        }
        __pipeline_commit();
        --m_unrequested;
        const bool laps = m_stage.address == m_first_stage.of_row((kPrefetchDepth - 1) * kRows).address;
        m_stage = laps ? m_first_stage : m_stage.of_row(kRows);
    }

    __device__ __forceinline__ void add_product(const StateProduct<Seat>& product) {
        Sums sums[1];
        product.multiply(sums);
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            m_states[row].unit[0].h += sums[0].row[row].x;
            m_states[row].unit[1].h += sums[0].row[row].y;
        }
    }

    __device__ __forceinline__ void take(StateProduct<Seat>& product, auto from_above) {
        __pipeline_wait_prior(kPrefetchDepth - 1);
        add_product(product);
        typename Row::Unit units[kRows][2];
#pragma unroll
        for (int index = 0; index < 2 * kRows; ++index) {
            const int row = index / 2, which = index % 2;
            const Stage stage = m_stage.of_row(row);
            const float2 above = from_above(row, 0);
            const float dy = stage[Row::kDyPlane][which] + (which == 0 ? above.x : above.y);
            State<float>& state = m_states[row].unit[which];
            units[row][which] =
                Row::differentiate(m_functions, stage, which, {state.h + dy, state.c}, {false, 1});
            state = units[row][which].passed_back(m_controls[row], state);
        }
#pragma unroll
        for (int index = 0; index < kRows * Cell::kShape.gates; ++index) {
            const int row = index % kRows, gate = index / kRows;
            product.write(row, gate, Row::operand(m_controls[row], gate, units[row][0], units[row][1]));
        }
        product.swap();
        m_chain.send([&](int row, int gate) {
            return Row::of_input(m_controls[row], gate, units[row][0], units[row][1]);
        });
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            if (m_gradients[row])
                Row::write(m_seat.job, m_gradients[row].bytes(), m_controls[row], units[row][0],
                           units[row][1]);
            m_gradients[row].advance();
        }
        m_controls.advance();
        request_next();
    }

    const Seat& m_seat;
    Controls<Seat> m_controls;
    Chain<Seat> m_chain;
    FunctionsOf<Seat::kFormat> m_functions;
    int m_unrequested;
    Stage m_first_stage, m_stage;
    Cursor<Element> m_dy[kRows], m_saved[kRows], m_gradients[kRows];
    States m_states[kRows];
};

}  // namespace rondo::cuda::compact
