// How the narrow and solo kernels divide their work.
//
// With a few batch rows a step is all latency, and tensor cores only add hand-overs to it. Here weight_hh
// lies in registers as Float32, and each warp takes its hidden units from the product through the cell. In
// narrow, a cluster's warps have four units each and send the results to every block, so no warp waits for
// anything but those messages. In solo, a layer is so small that each batch row has a block to itself.
#pragma once

#include <array>

#include "cuda/cell_plan.h"
#include "cuda/context.h"
#include "cuda/panel.h"
#include "cuda/wavefront.h"

namespace rondo::cuda::narrow {

constexpr int kWarpUnits = 4;
constexpr int kUnitLanes = kWarpSize / kWarpUnits;
constexpr int kMostWarps = 8;
constexpr int kMostBlocks = 16;

/// A message is four floats: forward a warp's h, and backward one unit's gate gradients. A panel is the
/// messages of 32 units, of which each lane reads one.
constexpr int kPanelUnits = 32;
constexpr int kBarrierBytes = 128;

/// What a warp is compiled for: the product's padded depth, and the team's batch rows.
struct WarpShape {
    int panels, rows;

    bool operator==(const WarpShape&) const = default;

    /// The weights must fit in registers. Padding costs a plain RNN little.
    RONDO_INLINE constexpr bool exists(int gates) const {
        return kWarpUnits * gates * panels + 10 * rows <= 202 && (gates > 1 || panels % 4 == 0);
    }
    RONDO_INLINE constexpr int row_bytes(bool backward) const {
        return panels * kPanelUnits * kMessageBytes / (backward ? 1 : kWarpUnits);
    }
};

inline constexpr auto kWarpShapes = [] {
    constexpr int kPanels[] = {2, 3, 4, 5, 6, 8, 10, 12, 16}, kRows[] = {1, 2};
    std::array<WarpShape, std::size(kPanels) * std::size(kRows)> shapes{};
    for (size_t i = 0; i < shapes.size(); ++i)
        shapes[i] = {kPanels[i / std::size(kRows)], kRows[i % std::size(kRows)]};
    return shapes;
}();

/// What a solo block is compiled for: the product's padded depth, and the lanes that share a unit.
struct BlockShape {
    int depth, unit_lanes;

    bool operator==(const BlockShape&) const = default;

    RONDO_INLINE constexpr int warp_units() const { return kWarpSize / unit_lanes; }
    RONDO_INLINE constexpr int thread_weights(int gates) const { return gates * depth / unit_lanes; }
    RONDO_INLINE constexpr bool exists(int gates) const { return thread_weights(gates) <= 144; }
    RONDO_INLINE constexpr int shared_bytes(int gates) const {
        return 2 * gates * depth * int{sizeof(float)};
    }
};

inline constexpr auto kBlockShapes =
    std::to_array<BlockShape>({{24, 1}, {32, 1}, {48, 2}, {64, 2}, {96, 2}, {128, 2}});

struct Team {
    int blocks, rows, warps;
};

/// The grid is (blocks of a team, sweeps, teams).
struct Job : CellPlan {
    Team team;
    recurrent::Sweep sweeps[kMostWavefrontLanes];
};

/// Instantiated in kernels.cu, for a WarpShape or a BlockShape.
template <Format format, class Shape>
const void* kernel_address(recurrent::CellKind cell, bool backward, Shape shape);

}  // namespace rondo::cuda::narrow
