#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/narrow/product.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::narrow {

/// Its state is a gradient. The cell's activations need no product, so they fill the gaps in one.
template <Format format, class Cell, WarpShape shape>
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
          m_prefetched_column(settled(column_of(m_seat.copy + m_seat.unit % 2))) {}

    __device__ __forceinline__ void run() {
        const FunctionsOf<format> functions(m_sweep.options);
        const int steps = settled(m_sweep.steps);
        ask(true);
        State<float> carried = m_seat.load_state();
        // A first product of zeros keeps every step alike.
        m_product.send(0, {});
        float product[1];
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            float inputs[kPlanes];
#pragma unroll
            for (int plane = 0; plane < kPlanes; ++plane)
                inputs[plane] = settled(static_cast<float>(m_asked[plane]));
            ask(step + 1 < steps);

            m_product.multiply(step, product);
            carried.h += product[0];
            BackwardUnit<Cell> unit;
            unit.differentiate(functions, inputs, inputs[kPrevious], {carried.h + inputs[kDy], carried.c},
                               m_options.zoneout);
            const auto word = [&](int gate) {
                return gate < kShape.gates
                           ? __float_as_uint(m_options.control.across(unit.sums.recurrent[gate]))
                           : 0;
            };
            m_product.send(step + 1, {word(0), word(1), word(2), word(3)});
            carried = unit.passed_back(m_options.control, carried);
            write(unit);
        }
        m_product.multiply(steps, product);
        m_seat.store_state({carried.h + product[0], carried.c});
    }

private:
    __device__ int column_of(int plane) const {
        if (plane < kPrevious) return plane * m_plane;
        return kShape.has_cell_state ? m_job.saved_previous_c : m_job.saved_previous_h;
    }

    /// For the next step, if there is one.
    __device__ __forceinline__ void ask(bool more) {
        m_options.advance(more);
#pragma unroll
        for (int plane = 0; plane <= kPrevious; ++plane) {
            if (m_saved && more) m_asked[plane] = m_saved[column_of(plane)];
        }
        if (m_dy && more) m_asked[kDy] = m_dy[0];
        m_saved.prefetch_later_step(m_prefetched_column);
        if (m_dy) m_dy.prefetch_later_step(0);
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
    Seat<Element, shape.rows> m_seat;
    StepOptions<Element> m_options;
    Cursor<Element> m_saved, m_dy, m_gradients;
    WarpProduct<Element, kShape.gates, shape, true> m_product;
    int m_plane, m_prefetched_column;
    Element m_asked[kPlanes] = {};
};

}  // namespace rondo::cuda::narrow
