#pragma once

#include "common/cells/step_control.h"
#include "cuda/cursor.cuh"
#include "cuda/narrow/team.h"
#include "cuda/state.cuh"

namespace rondo::cuda::narrow {

__device__ inline const recurrent::Sweep& sweep_of(const Job& job) { return job.sweeps[blockIdx.y]; }

/// The assembler moves nothing across this event, which is otherwise idle. Left alone, it takes one sum after
/// another through its shuffles and its activation, and overlaps none of their latencies.
__device__ __forceinline__ void keep_order() { asm volatile("pmevent 0;" ::: "memory"); }

template <class T>
struct alignas(4 * sizeof(T)) Four {
    T value[4];
};

/// The unit and the row that a thread takes through the cell. A unit's lanes share out the team's rows, and
/// the copies of a row all compute it.
template <class Element, int warp_units, int rows>
struct Seat {
    static constexpr int kCopies = kWarpSize / warp_units / rows;

    /// Neighbouring lanes take different units, so they read the same operand, which halves its cost.
    __device__ static int unit_in_warp() { return threadIdx.x % warp_units; }
    __device__ static int lane_in_unit() { return lane_index() / warp_units; }
    __device__ static int first_unit_of_warp() {
        return (blockIdx.x * blockDim.x + threadIdx.x) / kWarpSize * warp_units;
    }

    const Job& job;
    int unit, team_row, row, copy;

    __device__ explicit Seat(const Job& given)
        : job(given),
          unit(first_unit_of_warp() + unit_in_warp()),
          team_row(lane_in_unit() / kCopies),
          row(blockIdx.z * rows + team_row),
          copy(lane_in_unit() % kCopies) {}

    __device__ bool has_row() const { return row < job.batch; }
    /// A unit in the padding sees only zeros.
    __device__ bool is_real() const { return has_row() && unit < job.hidden_size; }

    __device__ Cursor<Element> reader(const View& view) const { return {view, row, unit, is_real()}; }
    __device__ Cursor<Element> writer(const View& view, bool padded) const {
        return {view, row, unit, copy == 0 && (padded ? has_row() && unit < job.plane : is_real())};
    }

    __device__ __forceinline__ State<float> load_state() const {
        Loaded<Element> h, c;
        if (is_real()) {
            h.read(sweep_of(job).h_in, row, unit);
            c.read(sweep_of(job).c_in, row, unit);
        }
        return {h.value(), c.value()};
    }

    __device__ __forceinline__ void store_state(State<float> state) const {
        if (copy != 0 || !is_real()) return;
        write_state<Element>(sweep_of(job).h_out, row, unit, state.h);
        write_state<Element>(sweep_of(job).c_out, row, unit, state.c);
    }
};

/// Calls take(step, inputs) for each step, with the `planes` values that ask(steps left, values) loaded for
/// it. The loads of several steps go out together, and have as many steps to arrive.
template <class Element, int planes, int at_once>
__device__ __forceinline__ void for_each_step(int steps, auto ask, auto take) {
    Element asked[at_once][planes] = {};
    const auto ask_from = [&](int first) {
#pragma unroll
        for (int slot = 0; slot < at_once; ++slot) ask(steps - first - slot, asked[slot]);
    };
    ask_from(0);
#pragma unroll 1
    for (int first = 0; first < steps; first += at_once) {
        float inputs[at_once][planes];
#pragma unroll
        for (int index = 0; index < at_once * planes; ++index)
            inputs[index / planes][index % planes] =
                settled(static_cast<float>(asked[index / planes][index % planes]));
        ask_from(first + at_once);
#pragma unroll
        for (int slot = 0; slot < at_once; ++slot) {
            if (slot > 0 && first + slot >= steps) return;
            take(first + slot, inputs[slot]);
        }
    }
}

/// Stands in for StepOptions in a kernel that takes none.
struct NoOptions {
    __device__ explicit NoOptions(const auto& /*seat*/) {}
    __device__ void advance(bool /*more*/) const {}

    StepControl control;
    Zoneout<float> zoneout{false, 1};
};

/// A step's control and zoneout, which are asked for one step before they are taken.
template <class Element>
class StepOptions {
public:
    __device__ explicit StepOptions(const auto& seat)
        : m_controls(sweep_of(seat.job).controls, seat.row, 0, seat.has_row()),
          m_masks(seat.reader(sweep_of(seat.job).zoneout_mask)),
          m_any(sweep_of(seat.job).controls || sweep_of(seat.job).zoneout_mask) {
        zoneout = {sweep_of(seat.job).has_zoneout(), static_cast<float>(sweep_of(seat.job).zoneout_update)};
    }

    /// Takes what was asked for before, and asks for the next step's if there is one.
    __device__ __forceinline__ void advance(bool more) {
        if (!m_any) return;
        control = m_asked_control;
        if (m_masks) zoneout.update = static_cast<float>(m_asked_mask);
        if (more && m_controls) m_asked_control = {m_controls[0]};
        if (more && m_masks) m_asked_mask = m_masks[0];
        m_controls.advance();
        m_masks.advance();
    }

    StepControl control;
    Zoneout<float> zoneout;

private:
    Cursor<int32_t> m_controls;
    Cursor<Element> m_masks;
    bool m_any;
    StepControl m_asked_control;
    Element m_asked_mask{};
};

}  // namespace rondo::cuda::narrow
