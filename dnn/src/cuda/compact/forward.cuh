#pragma once

#include "cuda/compact/controls.cuh"
#include "cuda/compact/input_product.cuh"
#include "cuda/compact/state_product.cuh"

namespace rondo::cuda::compact {

template <class Seat>
class ForwardWarp {
    using Element = typename Seat::Element;
    using Row = ForwardPair<Element, typename Seat::Cell>;
    static constexpr int kRows = Seat::kRows, kGates = Seat::kTiles;

public:
    /// The loader has asked for all of the ring but one slot.
    __device__ __forceinline__ ForwardWarp(const Seat& seat, const Loader<Seat>& loader)
        : m_seat(seat),
          m_controls(seat),
          m_loader(loader),
          m_given(seat),
          m_biases{Row::biases(seat.job, seat.sweep, seat.unit),
                   Row::biases(seat.job, seat.sweep, seat.unit + 1)},
          m_state_product(seat),
          m_input_product(seat),
          m_chain(seat),
          m_functions(seat.sweep.options),
          m_has_second_unit(settled(seat.unit + 1 < seat.job.hidden_size ? 1 : 0) != 0) {}

    __device__ __forceinline__ void run() {
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            m_states[row] = m_given.initial(row);
            m_state_product.write(row, 0, Row::hidden(m_states[row]));
            m_outputs[row] = m_seat.cursor(m_seat.sweep.outputs, row, m_seat.job.hidden_size);
            m_saved[row] = m_seat.cursor(m_seat.sweep.saved, row, m_seat.job.plane);
        }
        m_state_product.swap();
        __pipeline_wait_prior(kRingSlots - 2);
        __syncthreads();
        for_each_step(
            settled(m_seat.sweep.steps), m_input_product, m_chain,
            [&](int group, auto& projections) { begin(group, projections); },
            [&](auto projected) { take(projected); });
        CarriedStates<Seat>::store(m_seat, m_states);
    }

private:
    __device__ __forceinline__ void begin(int group, typename InputProduct<Seat>::Results& projections) {
        m_controls.begin(group);
        m_loader.request(group + kRingSlots - 1);
        // The group's barriers then show the next one to every warp.
        __pipeline_wait_prior(kRingSlots - 2);
        // An infinite x leaves NaN in the padding.
        const int real_units = m_seat.job.hidden_size - m_seat.unit;
#pragma unroll
        for (int index = 0; index < 2 * kGroupTiles * kGates; ++index) {
            float2& pair = projections[index / 2 / kGates][index / 2 % kGates].row[index % 2];
            pair = {real_units > 0 ? pair.x + m_biases[0].input[index / 2 % kGates] : 0,
                    real_units > 1 ? pair.y + m_biases[1].input[index / 2 % kGates] : 0};
        }
    }

    __device__ __forceinline__ void take(auto projected) {
        Sums sums[kGates];
        m_state_product.multiply(sums);
        Row rows[kRows];
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
            rows[row] = {
                m_states[row], m_controls[row], {{false, 1}, {false, 1}}, {m_biases[0], m_biases[1]}};
            float2 products[kGates];
#pragma unroll
            for (int gate = 0; gate < kGates; ++gate) {
                rows[row].sums[0].input[gate] = projected(row, gate).x;
                rows[row].sums[1].input[gate] = projected(row, gate).y;
                products[gate] = sums[gate].row[row];
            }
            rows[row].advance(m_functions, products);
            m_states[row] = rows[row].next;
            m_state_product.write(row, 0, Row::hidden(m_states[row]));
        }
        m_state_product.swap();
        m_chain.send(
            [&](int row, int) { return Seat::Values::of(output(rows[row], 0), output(rows[row], 1)); });
        m_controls.advance();
#pragma unroll
        for (int row = 0; row < kRows; ++row) write(rows[row], m_outputs[row], m_saved[row]);
    }

    __device__ static float output(const Row& row, int which) {
        return row.control.if_live(row.next.unit[which].h);
    }

    /// y may have any alignment, and a test for that would cost more than a second store.
    __device__ __forceinline__ void write(const Row& row, Cursor<Element>& y, Cursor<Element>& saved) const {
        if (y) y[0] = static_cast<Element>(output(row, 0));
        if (y && m_has_second_unit) y[1] = static_cast<Element>(output(row, 1));
        y.advance();
        if (!saved) return;
        row.save(m_seat.job, saved.bytes());
        saved.advance();
    }

    const Seat& m_seat;
    Controls<Seat> m_controls;
    Loader<Seat> m_loader;
    CarriedStates<Seat> m_given;
    typename Row::Sums m_biases[2];
    StateProduct<Seat> m_state_product;
    InputProduct<Seat> m_input_product;
    Chain<Seat> m_chain;
    FunctionsOf<Seat::kFormat> m_functions;
    bool m_has_second_unit;
    Cursor<Element> m_outputs[kRows], m_saved[kRows];
    States m_states[kRows];
};

template <class Seat>
__device__ __forceinline__ void run_forward(const Seat& seat) {
    Loader<Seat> loader(seat);
#pragma unroll 1
    for (int group = 0; group < kRingSlots - 1; ++group) loader.request(group);
    ForwardWarp<Seat>(seat, loader).run();
}

}  // namespace rondo::cuda::compact
