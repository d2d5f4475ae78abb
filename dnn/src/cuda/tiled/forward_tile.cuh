#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/tiled/runs.cuh"
#include "cuda/tiled/tile_sums.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::tiled {

__device__ inline float* kept_biases() { return &shared_at<float>(shared_address(kBiasesOffset)); }
__device__ inline const float* biases_of(const Turn& turn) {
    return turn.lane.biases + turn.unit_tile * turn.job.tiling.variant.sum_columns();
}

/// One forward step of one tile. All that does not need h comes before the wait for it.
template <Format format, Variant variant, class Cell, bool plain>
class ForwardTile {
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kLength = run_length(format);
    static constexpr int kPlanes = variant.sum_columns() / variant.units;
    static constexpr int kLastGate = kShape.gates - 1;
    using Sums = TileSums<format, variant>;
    using Carried = CarriedRun<Seat<format, variant, plain>, kShape.has_cell_state>;
    using Values = typename Carried::Values;
    using Unit = ForwardUnit<Cell>;

public:
    __device__ __forceinline__ explicit ForwardTile(const Turn& turn)
        : m_seat(turn), m_sweep(turn.lane.sweep) {}

    __device__ __forceinline__ void run(Rings<format, variant>& rings) {
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            m_controls[which] = m_seat.control(0, which);
            m_next_controls[which] = m_seat.control(1, which);
        }
        const auto [input_scales, state_scales] = read_scales();
        start_from_biases();
        const Turn::Depths depths = m_seat.depths();
        if (m_seat.job.tiling.input_depth == 0) add_given_projections();
        if (depths.input > 0) m_sums.add_product(rings, depths.input, input_scales);
        if constexpr (!kShape.adds_sums) m_sums.swap_last_planes();
        finish_turn(
            m_seat, rings, m_sums, depths.state, state_scales,
            [&](int stripe, int which) {
                return Carried::request(m_seat, stripe, which, m_seat.job.carries_h);
            },
            [&](const Carried& carried, int stripe, int which) { take(carried, stripe, which); });
    }

private:
    struct Scales {
        Scale input[2], state[2];
    };

    __device__ __forceinline__ Scales read_scales() {
        constexpr bool kMayKeepState = keeps_initial_h(kShape, !plain);
        const Job& job = m_seat.job;
        const bool keeps = kMayKeepState && keeps_initial_h(kShape, job.has_options);
        Scales scales;
#pragma unroll
        for (int which = 0; variant.bounded && which < 2; ++which) {
            const unsigned row = min(m_seat.row(which), job.batch - 1);
            if (job.tiling.input_depth != 0)
                scales.input[which] =
                    Scale(m_seat.lane.input_bounds[int64_t{m_seat.round} * job.batch + row]);
            scales.state[which] = Scale(keeps || m_seat.round == 0 ? m_seat.lane.state_bounds[row] : 1);
            m_next_scales[which] = keeps ? scales.state[which].up : Scale(1).up;
        }
        return scales;
    }

    __device__ __forceinline__ void start_from_biases() {
        const float* const biases = (m_seat.job.tiling.keeps_weights ? kept_biases() : biases_of(m_seat)) +
                                    fragment_quarter() * kLength;
#pragma unroll
        for (int run = 0; run < variant.sum_columns() / stripe_width(format); ++run) {
            const auto bias =
                *reinterpret_cast<const typename Carried::Floats*>(biases + run * stripe_width(format));
#pragma unroll
            for (int index = 0; index < 2 * kLength; ++index)
                m_sums.at(0, run, index / kLength, index % kLength) = bias[index % kLength];
        }
    }

    __device__ __forceinline__ void add_given_projections() {
#pragma unroll
        for (int run = 0; run < 2 * Sums::kStripes * kShape.gates; ++run) {
            const int which = run % 2, stripe = run / 2 % Sums::kStripes, gate = run / 2 / Sums::kStripes;
            const Values projection = Values::load(
                m_seat.has_run(which, stripe),
                m_seat.place(m_sweep.inputs, which, stripe) + static_cast<unsigned>(gate * m_seat.job.plane));
#pragma unroll
            for (int index = 0; index < kLength; ++index)
                m_sums.at(gate, stripe, which, index) += projection[index];
        }
    }

    __device__ __forceinline__ void take(const Carried& carried, int stripe, int which) {
        if (!m_seat.has_run(which, stripe)) return;
        const int count = m_seat.job.hidden_size - static_cast<int>(m_seat.unit(stripe));
        if (count < kLength) clear_padding(which, count);
        Unit units[kLength];
#pragma unroll
        for (int index = 0; index < kLength; ++index) {
            units[index].advance(FunctionsOf<format>(m_sweep.options), sums_of(which, index), carried[index],
                                 m_controls[which], carried.zoneout(m_seat, index));
        }
        if (!m_seat.is_last()) write_operand(units, stripe, which);
        Carried::pass_on(m_seat, stripe, which, [&](int index) { return units[index].next; });
        if (m_sweep.outputs) {
            Values::of([&](int index) {
                return m_controls[which].if_live(units[index].next.h);
            }).store_unpadded(m_seat.place(m_sweep.outputs, which, stripe), count, 1);
        }
        if (m_sweep.saved) save(units, m_seat.place(m_sweep.saved, which, stripe));
    }

    __device__ __forceinline__ void write_operand(const Unit* units, int stripe, int which) const {
        using Operand = std::conditional_t<variant.bounded, __half, ElementOf<format>>;
        const unsigned copy = m_seat.round % 2 == 0 ? m_seat.job.batch * m_seat.job.plane : 0;
        Run<Operand, kLength>::of([&](int index) {
            return m_next_controls[which].across(units[index].next.h) * m_next_scales[which];
        }).store(m_seat.state(reinterpret_cast<Operand*>(m_seat.lane.operands) + copy, which, stripe));
    }

    /// An infinite x leaves NaN there.
    __device__ __forceinline__ void clear_padding(int which, int count) {
#pragma unroll
        for (int index = 0; index < kPlanes * kLength; ++index) {
            if (index % kLength >= count) m_sums.at(index / kLength, 0, which, index % kLength) = 0;
        }
    }

    __device__ __forceinline__ GateSums<float, kShape.gates> sums_of(int which, int index) {
        GateSums<float, kShape.gates> sums;
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate) {
            sums.input[gate] = kNothing;
            sums.recurrent[gate] = m_sums.at(gate, 0, which, index);
        }
        if constexpr (!kShape.adds_sums) sums.input[kLastGate] = m_sums.at(kShape.gates, 0, which, index);
        return sums;
    }

    __device__ __forceinline__ void save(const Unit* units, ElementOf<format>* row) const {
        const Job& job = m_seat.job;
#pragma unroll
        for (int plane = 0; plane < kShape.saved; ++plane)
            Values::of([&](int index) { return units[index].saved[plane]; }).store(row + plane * job.plane);
        if (kShape.has_cell_state)
            Values::of([&](int index) { return units[index].previous.c; }).store(row + job.saved_previous_c);
        Values::of([&](int index) { return units[index].previous.h; }).store(row + job.saved_previous_h);
    }

    Seat<format, variant, plain> m_seat;
    const recurrent::Sweep& m_sweep;
    StepControl m_controls[2], m_next_controls[2];
    float m_next_scales[2] = {1, 1};
    Sums m_sums;
};

}  // namespace rondo::cuda::tiled
