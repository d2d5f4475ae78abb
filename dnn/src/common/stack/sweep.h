// The seam between the stack, which every algorithm shares, and an algorithm's own time loop.
#pragma once

#include <span>
#include <tuple>

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// One layer in one direction over one chunk of time, forward or backward. Step 0 of every view is the
/// first to run, so a sweep knows no direction. Views are padded and in the storage dtype unless noted.
struct Sweep {
    int32_t steps = 0;
    /// Of the layer's input, without padding.
    int32_t input_width = 0;
    CellOptions options;
    /// By WeightKind, indexed (gate, row, column).
    View weights[kWeightKinds];
    /// StepControl bits; absent if every row takes every step.
    View controls;
    /// Absent if `zoneout_update` applies everywhere.
    View zoneout_mask;
    double zoneout_update = 1;
    /// The states, or their gradients, before and after the chunk: not padded, of any float dtype, and
    /// perhaps the same memory.
    View h_in, c_in, h_out, c_out;
    /// Forward: x·weight_ih. Backward: dy, which may be absent.
    View inputs;
    /// Forward: y, which is not padded and may be absent. Backward: a GradientRow.
    View outputs;
    /// A SavedRow; absent if forward saves none.
    View saved;

    RONDO_INLINE bool has_zoneout() const { return zoneout_mask || zoneout_update != 1; }

    /// One step as a sweep of its own, for algorithms that keep the states in `h` and `c` between steps.
    Sweep at_step(int32_t index, const View& h, const View& c) const {
        Sweep step = *this;
        step.steps = 1;
        for (View* view : {&step.controls, &step.zoneout_mask, &step.inputs, &step.outputs, &step.saved})
            *view = view->from(index);
        if (index > 0) std::tie(step.h_in, step.c_in) = std::tie(h, c);
        if (index + 1 < steps) std::tie(step.h_out, step.c_out) = std::tie(h, c);
        return step;
    }
};

class Sweeper {
public:
    struct Needs {
        size_t scratch_bytes = 0;
        /// weight_hh must start on 16 bytes.
        bool aligned_recurrent_weight = false;
        /// Microseconds for one run() and for each step of its longest sweep.
        double run_cost = 0;
        double step_cost = 0;
        /// Forward is given the layer's padded input and an aligned weight_ih, in place of their product.
        bool projects_inputs = false;
        /// If not 0, that input may be ragged: rows without padding, which start on a multiple of this many
        /// elements.
        int ragged_input_alignment = 0;
        /// Backward reads weight_ih too.
        bool aligned_input_weight = projects_inputs;

        /// Whether an input of this width is copied, even from rows that lie one after the other.
        bool pads_input(int64_t width) const {
            return width % (ragged_input_alignment != 0 ? ragged_input_alignment : kPack) != 0;
        }
        bool must_align(int kind) const {
            return kind == kRecurrentWeight ? aligned_recurrent_weight
                                            : kind == kInputWeight && aligned_input_weight;
        }
    };

    virtual ~Sweeper() = default;
    virtual Needs needs() const = 0;
    /// The sweeps do not depend on each other, unless the schedule chains them.
    virtual void run(std::span<const Sweep> sweeps, std::byte* scratch, Workspace matmul_workspace) const = 0;
};

}  // namespace rondo::recurrent
