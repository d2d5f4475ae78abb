#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/narrow/seat.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::narrow {

/// All global traffic falls between a send and the next wait, while the messages travel.
template <Format format, class Cell, class Product>
class ForwardWarp {
    using Element = ElementOf<format>;
    static constexpr CellShape kShape = Cell::kShape;
    using Sums = GateSums<float, kShape.gates>;

public:
    __device__ __forceinline__ explicit ForwardWarp(const Job& job)
        : m_job(job),
          m_sweep(sweep_of(job)),
          m_seat(job),
          m_options(m_seat),
          m_projections(m_seat.reader(m_sweep.inputs)),
          m_outputs(m_seat.writer(m_sweep.outputs, false)),
          m_saved(m_seat.writer(m_sweep.saved, true)),
          m_product(m_seat),
          m_plane(settled(job.plane)),
          m_prefetched_column(settled(m_seat.unit % kShape.gates * job.plane)) {}

    __device__ __forceinline__ void run() {
        const FunctionsOf<format> functions(m_sweep.options);
        const int steps = settled(m_sweep.steps);
        m_options.advance(true);
        const Sums biases = ForwardPair<Element, Cell>::biases(m_job, m_sweep, m_seat.unit);
        ForwardUnit<Cell> unit;
        unit.next = m_seat.load_state();
        m_product.send(0, {unit.next.h});
        const auto ask_next = [&](int steps_left, Element* asked) { ask(steps_left, asked); };
        for_each_step<Element, kShape.gates, Product::kStepsAtOnce>(
            steps, ask_next, [&](int step, const float* inputs) {
                Sums sums = biases;
#pragma unroll
                for (int gate = 0; gate < kShape.gates; ++gate)
                    sums.input[gate] = settled(sums.input[gate] + inputs[gate]);
                m_options.advance(step + 1 < steps);

                float products[kShape.gates];
                m_product.multiply(step, products);
#pragma unroll
                for (int gate = 0; gate < kShape.gates; ++gate)
                    sums.recurrent[gate] += m_options.control.across(products[gate]);
                unit.advance(functions, sums, unit.next, m_options.control, m_options.zoneout);
                m_product.send(step + 1, {unit.next.h});
                write(unit);
            });
        m_seat.store_state(unit.next);
        m_product.wait(steps);
    }

private:
    /// For the next step, if there is one.
    __device__ __forceinline__ void ask(int steps_left, Element* asked) {
        const bool more = steps_left > 0;
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            if (m_projections && more) asked[gate] = m_projections[gate * m_plane];
        }
        m_projections.prefetch_later_step(m_prefetched_column, steps_left);
        m_projections.advance();
    }

    __device__ __forceinline__ void write(const ForwardUnit<Cell>& unit) {
        if (m_outputs) m_outputs[0] = static_cast<Element>(m_options.control.if_live(unit.next.h));
        m_outputs.advance();
        if (!m_saved) return;
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            m_saved[plane * m_plane] = static_cast<Element>(unit.saved[plane]);
        if (kShape.has_cell_state) m_saved[m_job.saved_previous_c] = static_cast<Element>(unit.previous.c);
        m_saved[m_job.saved_previous_h] = static_cast<Element>(unit.previous.h);
        m_saved.advance();
    }

    const Job& m_job;
    const recurrent::Sweep& m_sweep;
    typename Product::Place m_seat;
    typename Product::Options m_options;
    Cursor<Element> m_projections, m_outputs, m_saved;
    Product m_product;
    int m_plane, m_prefetched_column;
};

}  // namespace rondo::cuda::narrow
