#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/prefetch.cuh"
#include "cuda/tiled/runs.cuh"
#include "cuda/tiled/tile_sums.cuh"
#include "cuda/unit_step.cuh"

namespace rondo::cuda::tiled {

/// One backward round of one tile: the product of the step before, and then this step's cell.
template <Format format, Variant variant, class Cell, bool plain>
class BackwardTile {
    static constexpr CellShape kShape = Cell::kShape;
    static constexpr int kLength = run_length(format);
    using Sums = TileSums<format, variant>;
    using Carried = CarriedRun<Seat<format, variant, plain>, kShape.has_cell_state>;
    using Values = typename Carried::Values;
    using Unit = BackwardUnit<Cell>;

    enum Plane : uint8_t { kPrevious = kShape.saved, kDy, kPlanes };

    struct Inputs {
        Carried carried;
        Values planes[kPlanes];
    };

public:
    __device__ __forceinline__ explicit BackwardTile(const Turn& turn)
        : m_seat(turn), m_sweep(turn.lane.sweep) {}

    __device__ __forceinline__ void run(Rings<format, variant>& rings) {
#pragma unroll
        for (int which = 0; which < 2; ++which) {
            m_controls[which] = m_seat.control(0, which);
            m_previous_controls[which] = m_seat.control(-1, which);
        }
        look_ahead();
        finish_turn(
            m_seat, rings, m_sums, m_seat.depths().state, {},
            [&](int stripe, int which) { return request(stripe, which); },
            [&](const Inputs& inputs, int stripe, int which) { take(inputs, stripe, which); });
    }

private:
    /// Calls visit(plane, whether the step has it, its place) for what a run reads of this step.
    __device__ __forceinline__ void for_each_plane(int stripe, int which, auto visit) const {
        const Job& job = m_seat.job;
        const bool inside = m_seat.has_run(which, stripe) && !m_seat.is_last();
        const auto* const saved = m_seat.place(m_sweep.saved, which, stripe);
#pragma unroll
        for (int plane = 0; plane <= kPrevious; ++plane)
            visit(plane, inside, saved + job.saved_column(kShape, plane));
        visit(kDy, inside && m_sweep.inputs, m_seat.place(m_sweep.inputs, which, stripe));
    }

    /// A stripe is two sectors.
    __device__ static void prefetch_stripe(const void* run) {
        const std::byte* const start = static_cast<const std::byte*>(run) - fragment_quarter() * kRunBytes;
        prefetch(start);
        prefetch(start + 2 * kRunBytes);
    }

    /// The reserve comes from far away, and the product gives it time.
    __device__ __forceinline__ void look_ahead() const {
        // A row's four threads share out its stripes.
#pragma unroll 1
        for (int run = fragment_quarter(); run < 2 * Sums::kStripes; run += 4) {
            for_each_plane(run / 2, run % 2, [](int, bool present, const void* place) {
                if (present) prefetch_stripe(place);
            });
        }
    }

    __device__ __forceinline__ Inputs request(int stripe, int which) const {
        Inputs inputs;
        inputs.carried =
            Carried::request(m_seat, stripe, which,
                             plain ? !kShape.has_cell_state : m_seat.job.carries_h || m_seat.round == 0);
        for_each_plane(stripe, which, [&](int plane, bool present, const auto* place) {
            inputs.planes[plane] = Values::load(present, place);
        });
        return inputs;
    }

    /// The last round is padding to every row, so it hands on the gradients as they arrive.
    __device__ __forceinline__ void take(const Inputs& inputs, int stripe, int which) {
        if (!m_seat.has_run(which, stripe)) return;
        const StepControl control = m_controls[which];
        Unit units[kLength];
        State<float> passed[kLength];
#pragma unroll
        for (int index = 0; index < kLength; ++index) {
            State<float> carried = inputs.carried[index];
            carried.h += m_previous_controls[which].across(m_sums.at(0, 0, which, index));
            float saved[kShape.saved];
#pragma unroll
            for (int plane = 0; plane < kShape.saved; ++plane) saved[plane] = inputs.planes[plane][index];
            units[index].differentiate(
                FunctionsOf<format>(m_sweep.options), saved, inputs.planes[kPrevious][index],
                {carried.h + inputs.planes[kDy][index], carried.c}, inputs.carried.zoneout(m_seat, index));
            passed[index] = units[index].passed_back(control, carried);
        }
        if (!m_seat.is_last()) write(units, control, m_seat.place(m_sweep.outputs, which, stripe));
        Carried::pass_on(m_seat, stripe, which, [&](int index) { return passed[index]; });
    }

    __device__ __forceinline__ void write(const Unit* units, StepControl control,
                                          ElementOf<format>* row) const {
#pragma unroll
        for (int gate = 0; gate < kShape.gates; ++gate, row += m_seat.job.plane) {
            Values::of([&](int index) { return control.if_live(units[index].sums.input[gate]); }).store(row);
            if (kShape.adds_sums) continue;
            Values::of([&](int index) {
                return control.if_live(units[index].sums.recurrent[gate]);
            }).store(row + m_seat.job.recurrent_gradients);
        }
    }

    Seat<format, variant, plain> m_seat;
    const recurrent::Sweep& m_sweep;
    StepControl m_controls[2], m_previous_controls[2];
    Sums m_sums;
};

}  // namespace rondo::cuda::tiled
