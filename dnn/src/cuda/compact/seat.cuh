#pragma once

#include "common/cells/step_control.h"
#include "cuda/compact/block.h"
#include "cuda/cursor.cuh"
#include "cuda/forward_pair.cuh"
#include "cuda/row_pair.cuh"
#include "cuda/state.cuh"

namespace rondo::cuda::compact {

/// A thread's place: two neighbouring units of its rows. With one row it leaves a fragment's odd columns to
/// the next step. A unit in the padding sees zero inputs and weights, and stays harmless.
template <Format format, class CellType, Shape shape, bool backward, bool controlled>
struct Seat {
    using Cell = CellType;
    using Element = ElementOf<format>;
    using Values = Pair<Element>;
    static constexpr Format kFormat = format;
    static constexpr Shape kShape = shape;
    static constexpr bool kBackward = backward;
    /// There are lengths or resets.
    static constexpr bool kControlled = controlled;
    static constexpr int kRows = shape.thread_rows;
    static constexpr int kPanelDepth = kPanelRowBytes / sizeof(Element);
    static constexpr int kTiles = Layout(format, Cell::kShape, shape, backward, 0).tiles;
    static constexpr int kOperandPanels = Layout(format, Cell::kShape, shape, backward, 0).operand_panels;

    const Job& job;
    int sweep_index;
    const recurrent::Sweep& sweep;
    Layout layout;
    int unit, first_row_of_block, first_row;

    __device__ __forceinline__ explicit Seat(const Job& given)
        : job(given),
          sweep_index(blockIdx.x % job.sweep_count),
          sweep(job.sweeps[sweep_index]),
          layout(format, Cell::kShape, shape, backward, blockDim.x),
          unit(threadIdx.x / kWarpSize * kWarpUnits + 2 * fragment_line()),
          first_row_of_block(blockIdx.x / job.sweep_count * shape.rows()),
          first_row(first_row_of_block + fragment_quarter() * kRows) {}

    __device__ bool is_fed() const { return job.chained && sweep_index > 0; }
    __device__ bool feeds() const { return job.chained && sweep_index + 1 < job.sweep_count; }

    __device__ int input_panels() const {
        if (is_fed()) return kOperandPanels;
        return backward ? 0 : ceil_div(sweep.input_width, kPanelDepth);
    }

    /// At the first unit of one of the thread's rows, in a view that is `width` wide.
    __device__ Cursor<Element> cursor(const View& view, int row, int width) const {
        return {view, first_row + row, unit, unit < width && first_row + row < job.batch};
    }

    /// The thread's share of a panel of weights whose rows are `pitch` long. Forward's tiles are the gates;
    /// backward has one tile, and its panels go through the gates.
    __device__ __forceinline__ RowPair weights(const View& matrix, int pitch, int tile, int panel) const {
        const auto* const first = reinterpret_cast<const Element*>(matrix.data);
        const int gate = backward ? panel / shape.panels : tile;
        const int depth =
            (backward ? panel % shape.panels : panel) * kPanelDepth + fragment_quarter() * (kPanelDepth / 4);
        const bool inside = unit < job.plane && depth < pitch;
        return backward
                   ? RowPair::read_transposed(inside, first + ((gate * pitch + depth) * pitch + unit), pitch)
                   : RowPair::read(inside, first + ((gate * job.plane + unit) * pitch + depth), pitch);
    }

    /// Calls action(which of the thread's rows, which of its units) for those of the caller's states.
    __device__ __forceinline__ void for_each_state(auto action) const {
#pragma unroll
        for (int index = 0; index < 2 * kRows; ++index) {
            if (first_row + index / 2 < job.batch && unit + index % 2 < job.hidden_size)
                action(index / 2, index % 2);
        }
    }
};

/// A thread's states, or their gradients. They are asked for before the weights and taken after them.
template <class Seat>
class CarriedStates {
    using Element = typename Seat::Element;

public:
    __device__ __forceinline__ explicit CarriedStates(const Seat& seat) {
        seat.for_each_state([&](int row, int which) {
            m_h[row][which].read(seat.sweep.h_in, seat.first_row + row, seat.unit + which);
            m_c[row][which].read(seat.sweep.c_in, seat.first_row + row, seat.unit + which);
        });
    }

    __device__ States initial(int row) const {
        return {{{m_h[row][0].value(), m_c[row][0].value()}, {m_h[row][1].value(), m_c[row][1].value()}}};
    }

    __device__ __forceinline__ static void store(const Seat& seat, const States* states) {
        seat.for_each_state([&](int row, int which) {
            const State<float> state = states[row].unit[which];
            write_state<Element>(seat.sweep.h_out, seat.first_row + row, seat.unit + which, state.h);
            write_state<Element>(seat.sweep.c_out, seat.first_row + row, seat.unit + which, state.c);
        });
    }

private:
    Loaded<Element> m_h[Seat::kRows][2], m_c[Seat::kRows][2];
};

}  // namespace rondo::cuda::compact
