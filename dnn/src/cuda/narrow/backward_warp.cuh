#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/narrow/seat.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::narrow {

/// Its state is a gradient. The cell's activations need no product, so they fill the gaps in one.
template <Format format, class Cell, class Product>
class BackwardWarp {
    using Element = ElementOf<format>;
    static constexpr CellShape kShape = Cell::kShape;
    enum Plane : uint8_t { kPrevious = kShape.saved, kDy, kPlanes };

public:
    __device__ __forceinline__ explicit BackwardWarp(const Job& job)
        : m_job(job),
          m_sweep(sweep_of(job)),
          m_seat(job),
          m_options(m_seat),
          m_saved(m_seat.reader(m_sweep.saved)),
          m_dy(m_seat.reader(m_sweep.inputs)),
          m_gradients(m_seat.writer(m_sweep.outputs, true)),
          m_product(m_seat),
          m_plane(settled(job.plane)),
          m_prefetched_column(settled(column_of(lane_index() % (kPrevious + 1)))) {}

    __device__ __forceinline__ void run() {
        const FunctionsOf<format> functions(m_sweep.options);
        const int steps = settled(m_sweep.steps);
        m_options.advance(true);
        State<float> carried = m_seat.load_state();
        // A first product of zeros keeps every step alike.
        m_product.send(0, {});
        float product[1];
        const auto ask_next = [&](int steps_left, Element* asked) { ask(steps_left, asked); };
        for_each_step<Element, kPlanes, Product::kStepsAtOnce>(
            steps, ask_next, [&](int step, const float* inputs) {
                m_options.advance(step + 1 < steps);

                m_product.multiply(step, product);
                carried.h += product[0];
                BackwardUnit<Cell> unit;
                unit.differentiate(functions, inputs, inputs[kPrevious], {carried.h + inputs[kDy], carried.c},
                                   m_options.zoneout);
                float sent[kShape.gates];
#pragma unroll
                for (int gate = 0; gate < kShape.gates; ++gate)
                    sent[gate] = m_options.control.across(unit.sums.recurrent[gate]);
                m_product.send(step + 1, sent);
                carried = unit.passed_back(m_options.control, carried);
                write(unit);
            });
        m_product.multiply(steps, product);
        m_seat.store_state({carried.h + product[0], carried.c});
    }

private:
    __device__ int column_of(int plane) const {
        return plane < kPrevious ? plane * m_plane : m_job.saved_column(kShape, kPrevious);
    }

    /// For the next step, if there is one.
    __device__ __forceinline__ void ask(int steps_left, Element* asked) {
        const bool more = steps_left > 0;
#pragma unroll
        for (int plane = 0; plane <= kPrevious; ++plane) {
            if (m_saved && more) asked[plane] = m_saved[column_of(plane)];
        }
        if (m_dy && more) asked[kDy] = m_dy[0];
        m_saved.prefetch_later_step(m_prefetched_column, steps_left);
        if (m_dy) m_dy.prefetch_later_step(0, steps_left);
        m_saved.advance();
        m_dy.advance();
    }

    __device__ __forceinline__ void write(const BackwardUnit<Cell>& unit) {
        if (!m_gradients) return;
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            m_gradients[gate * m_plane] =
                static_cast<Element>(m_options.control.if_live(unit.sums.input[gate]));
            if (kShape.adds_sums) continue;
            m_gradients[m_job.recurrent_gradients + gate * m_plane] =
                static_cast<Element>(m_options.control.if_live(unit.sums.recurrent[gate]));
        }
        m_gradients.advance();
    }

    const Job& m_job;
    const recurrent::Sweep& m_sweep;
    typename Product::Place m_seat;
    typename Product::Options m_options;
    Cursor<Element> m_saved, m_dy, m_gradients;
    Product m_product;
    int m_plane, m_prefetched_column;
};

}  // namespace rondo::cuda::narrow
