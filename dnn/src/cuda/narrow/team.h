// How the narrow kernel divides its work.
//
// With a few batch rows a step is all latency, and tensor cores only add hand-overs to it. Here a cluster
// holds weight_hh in registers as Float32. Each warp takes four hidden units from the product through the
// cell, and sends the result to every block, so no warp waits for anything but those messages.
#pragma once

#include <array>

#include "cuda/cell_plan.h"
#include "cuda/wavefront.h"

namespace rondo::cuda::narrow {

constexpr int kWarpUnits = 4;
constexpr int kUnitLanes = 32 / kWarpUnits;
constexpr int kMostWarps = 8;
constexpr int kMostBlocks = 16;

/// A message is four floats: forward a warp's h, and backward one unit's gate gradients. A panel is the
/// messages of 32 units, of which each lane reads one.
constexpr int kMessageBytes = 16;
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

struct Team {
    WarpShape shape;
    int blocks, warps;
};

/// The grid is (blocks of a team, sweeps, teams).
struct Job : CellPlan {
    Team team;
    recurrent::Sweep sweeps[kMostWavefrontLanes];
};

/// Instantiated in kernels.cu.
template <Format format>
const void* kernel_address(recurrent::CellKind cell, bool backward, WarpShape shape);

}  // namespace rondo::cuda::narrow
