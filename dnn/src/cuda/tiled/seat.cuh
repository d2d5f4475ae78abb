#pragma once

#include "common/cells/step_control.h"
#include "cuda/mma.cuh"
#include "cuda/tiled/turns.cuh"

namespace rondo::cuda::tiled {

/// The first of a thread's two rows in a tile; the other lies 8 below.
__device__ inline unsigned row_in_tile() {
    return threadIdx.x / kWarpSize % kCrewWarps * kFragmentSize + fragment_line();
}

/// A thread's place in a tile: a run in each stripe of two rows. Most turns are `plain`, which spares them a
/// third of the cell's instructions; see Turn::is_plain().
template <Format format, Variant variant, bool plain>
class Seat : public Turn {
public:
    using Element = ElementOf<format>;
    static constexpr int kRunLength = run_length(format);
    static constexpr bool kPlain = plain;

    __device__ explicit Seat(const Turn& turn)
        : Turn(turn),
          m_row(row_tile * kTileRows + row_in_tile()),
          m_unit(unit_tile * variant.units + fragment_quarter() * kRunLength) {}

    __device__ Depths depths() const {
        return plain ? Depths{job.tiling.input_depth, job.tiling.state_depth} : Turn::depths();
    }
    __device__ bool is_last() const { return !plain && Turn::is_last(); }
    __device__ unsigned row(int which) const { return m_row + 8 * which; }
    __device__ unsigned unit(int stripe) const { return m_unit + stripe * stripe_width(format); }
    __device__ bool has_row(int which) const { return row(which) < job.batch; }
    __device__ bool has_run(int which, int stripe) const {
        return has_row(which) && unit(stripe) < job.plane;
    }

    /// A run in a sweep's view, at this round.
    __device__ Element* place(const View& view, int which, int stripe) const {
        return reinterpret_cast<Element*>(view.data) + static_cast<unsigned>(round) * view.step_stride +
               row(which) * view.row_stride + unit(stripe);
    }

    /// A run in the lane's own buffers.
    template <class T>
    __device__ T* state(T* buffer, int which, int stripe) const {
        return buffer + (row(which) * job.plane + unit(stripe));
    }

    /// Of the step that lies `ahead` of this round. What lies outside the sweep counts as padding.
    __device__ StepControl control(int ahead, int which) const {
        if (plain) return {};
        const View& controls = lane.sweep.controls;
        const int step = round + ahead;
        if (step < 0 || step >= lane.sweep.steps) return StepControl::padding();
        return controls && has_row(which) ? StepControl{controls.at<int32_t>(step, row(which), 0)}
                                          : StepControl{};
    }

private:
    unsigned m_row, m_unit;
};

}  // namespace rondo::cuda::tiled
