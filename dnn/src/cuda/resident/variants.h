// Every instantiation of the resident kernel: formats × routes, each with its warp shapes.
#pragma once

#include <array>

#include "cuda/cell_plan.h"

namespace rondo::cuda::resident {

/// What crosses between a team's blocks at each step.
enum class Flow : uint8_t {
    /// Each block broadcasts its slice of h.
    FORWARD,
    /// The same in Float16, scaled by the row's bound. Only for TF32, where h has a bound: see
    /// has_bounded_h().
    FORWARD_BOUNDED,
    /// Each block broadcasts its gate gradients.
    BACKWARD_GATHER,
    /// Each block multiplies its own gate gradients, and sends every partial sum of dh to its owner.
    BACKWARD_SCATTER
};

enum class Exchange : uint8_t {
    /// A team of one block: shared memory.
    LOCAL,
    /// Stores into the other blocks' shared memory, counted by their barriers.
    CLUSTER,
    /// Stores into L2, which the receivers poll. Needs a cooperative launch.
    MAILBOX
};

struct Route {
    Flow flow;
    Exchange exchange;

    bool operator==(const Route&) const = default;
    RONDO_INLINE constexpr bool backward() const { return flow >= Flow::BACKWARD_GATHER; }
    RONDO_INLINE constexpr bool bounded() const { return flow == Flow::FORWARD_BOUNDED; }
    RONDO_INLINE constexpr bool exists_in(Format format) const {
        return !bounded() || format == Format::TF32;
    }
    /// Of one value of the operand.
    RONDO_INLINE constexpr int operand_bytes(Format format) const {
        return bounded() ? 2 : element_bytes(format);
    }
    RONDO_INLINE constexpr bool scatters() const { return flow == Flow::BACKWARD_SCATTER; }
    RONDO_INLINE constexpr bool polls() const { return exchange == Exchange::MAILBOX; }
    RONDO_INLINE constexpr bool clustered() const { return exchange == Exchange::CLUSTER; }
};

inline constexpr std::array<Route, 10> kRoutes{{{Flow::FORWARD, Exchange::LOCAL},
                                                {Flow::FORWARD, Exchange::CLUSTER},
                                                {Flow::FORWARD, Exchange::MAILBOX},
                                                {Flow::FORWARD_BOUNDED, Exchange::LOCAL},
                                                {Flow::FORWARD_BOUNDED, Exchange::CLUSTER},
                                                {Flow::FORWARD_BOUNDED, Exchange::MAILBOX},
                                                {Flow::BACKWARD_SCATTER, Exchange::LOCAL},
                                                {Flow::BACKWARD_SCATTER, Exchange::CLUSTER},
                                                {Flow::BACKWARD_SCATTER, Exchange::MAILBOX},
                                                {Flow::BACKWARD_GATHER, Exchange::MAILBOX}}};

/// The 16 × 16 weight fragments that one product warp holds.
struct WarpShape {
    int rows, depth;

    bool operator==(const WarpShape&) const = default;
    RONDO_INLINE constexpr int fragments(Format format) const { return rows * depth * parts_of(format); }
};

/// Unused entries have no rows.
using WarpShapes = std::array<WarpShape, 14>;

// clang-format off
constexpr WarpShapes shapes_of(Route route) {
    if (route.exchange == Exchange::LOCAL) return {{{1, 2}, {2, 2}, {2, 4}, {4, 4}, {3, 6}, {3, 8}, {4, 8}}};
    if (route.clustered()) {
        return {{{1, 2}, {1, 4}, {2, 2}, {2, 4}, {3, 4}, {3, 6}, {2, 8}, {4, 4}, {4, 6}, {3, 8}, {4, 8}, {3, 12}}};
    }
    if (route.scatters()) return {{{2, 4}, {4, 2}, {4, 4}, {8, 2}, {8, 4}, {12, 2}, {12, 4}, {16, 4}}};
    if (route.backward()) return {{{1, 4}, {1, 8}, {1, 16}, {1, 24}, {1, 32}, {1, 48}, {2, 16}, {2, 24}}};
    return {{{1, 8}, {2, 4}, {4, 4}, {2, 8}, {1, 16}, {4, 6}, {3, 8}, {4, 8}, {2, 12}, {2, 16}, {3, 12}, {4, 12}, {4, 16}}};
}
// clang-format on

/// How many of a warp's fragments live in registers; the others are read from shared memory at every step.
/// Only sm_90a can move registers from the cell warps to the product warps.
RONDO_INLINE constexpr int register_fragments(int fragments, Route route, int architecture) {
    const int most = architecture != 90 ? 24 : (route.polls() || fragments > 36 ? 32 : 36);
    return fragments < most ? fragments : most;
}

constexpr bool is_compiled(WarpShape shape, Format format, Route route, int architecture) {
    const int most_fragments = architecture == 90 ? 72 : 32;
    return shape.rows != 0 && shape.fragments(format) <= most_fragments &&
           (architecture >= 90 || !route.clustered());
}

/// The kernel, for cudaLaunchKernel. Instantiated in kernels.cu. Null for a route that the format lacks.
template <Format format>
const void* kernel_address(Route route);

}  // namespace rondo::cuda::resident
