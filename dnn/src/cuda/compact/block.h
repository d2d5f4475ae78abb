// How the compact kernel divides its work.
//
// One block holds a whole small layer, weight_hh in registers and weight_ih in shared memory, and runs four
// or eight batch rows. A warp takes 16 units through both products and the cell, so a step has one barrier.
// The input is multiplied a group of steps at a time, which fills the 16 columns of two fragments.
//
// The layers of a one-way stack form a chain of blocks in one cluster. Each sends its results to the next,
// which runs a group behind it. Backward's chain runs downwards, and its input is the gradients of the gates
// above.
#pragma once

#include <array>

#include "cuda/cell_plan.h"
#include "cuda/context.h"
#include "cuda/panel.h"
#include "cuda/wavefront.h"

namespace rondo::cuda::compact {

constexpr int kWarpUnits = kFragmentSize;
constexpr int kMostWarps = 8;
constexpr int kGroupTiles = 2;
constexpr int kGroupColumns = kGroupTiles * kFragmentBatch;
/// The groups of input that a block has room for.
constexpr int kRingSlots = 4;
/// The steps of the reserve that backward has in flight.
constexpr int kPrefetchDepth = 4;
constexpr int kBarrierBytes = 128;

/// What a warp is compiled for: the padded depth of h, and the batch rows of a thread.
struct Shape {
    int panels, thread_rows;

    bool operator==(const Shape&) const = default;

    RONDO_INLINE constexpr int rows() const { return 4 * thread_rows; }
    RONDO_INLINE constexpr int group_steps() const { return kGroupColumns / rows(); }
    RONDO_INLINE constexpr int depth(Format format) const {
        return panels * kPanelRowBytes / element_bytes(format);
    }
    /// A panel takes eight of a thread's registers for each gate.
    RONDO_INLINE constexpr bool exists(Format format, int gates) const {
        return gates * panels <= 18 && depth(format) <= kMostWarps * kWarpUnits;
    }
};

inline constexpr auto kShapes = [] {
    constexpr int kPanels[] = {1, 2, 3, 4, 5, 6, 8};
    std::array<Shape, 2 * std::size(kPanels)> shapes{};
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = {kPanels[i / 2], static_cast<int>(1 + i % 2)};
    return shapes;
}();

/// What backward prefetches for a step: the cell's saved values, the previous state and dy.
RONDO_INLINE constexpr int prefetched_planes(CellShape cell) { return cell.saved + 2; }

/// A block's shared memory: barriers, two operands used in turn, backward's prefetches, the ring of inputs,
/// and the input's weights.
struct Layout {
    /// Of the operand, which is h or the gradients of all gates.
    int operand_panels;
    /// The fragments that a warp has for each half of a panel.
    int tiles;
    int prefetch_offset, ring_offset;

    RONDO_INLINE constexpr Layout(Format format, CellShape cell, Shape shape, bool backward, int threads)
        : operand_panels((backward ? cell.gates : 1) * shape.panels),
          tiles(backward ? 1 : cell.gates),
          prefetch_offset(kBarrierBytes + 2 * operand_panels * kPanelBytes),
          ring_offset(prefetch_offset + (backward ? kPrefetchDepth * prefetched_planes(cell) * threads *
                                                        shape.thread_rows * 2 * element_bytes(format)
                                                  : 0)) {}

    /// An odd count of panels keeps neighbouring columns on different banks.
    RONDO_INLINE static constexpr int column_bytes(int input_panels) {
        return input_panels == 0 ? 0 : (input_panels | 1) * kPanelRowBytes;
    }
    RONDO_INLINE constexpr int weights_offset(int input_panels) const {
        return ring_offset + kRingSlots * kGroupColumns * column_bytes(input_panels);
    }
    RONDO_INLINE constexpr int bytes(int input_panels, int threads) const {
        return weights_offset(input_panels) + input_panels * tiles * threads * 2 * kMessageBytes;
    }
};

/// The grid is a block for each sweep of the first rows, then for each of the next rows, and so on.
struct Job : CellPlan {
    int sweep_count;
    /// Each sweep but the first takes its input from the one before.
    bool chained;
    recurrent::Sweep sweeps[kMostWavefrontLanes];
};

/// Instantiated in kernels.cu.
template <Format format>
const void* kernel_address(recurrent::CellKind cell, bool backward, Shape shape);

}  // namespace rondo::cuda::compact
