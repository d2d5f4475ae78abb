#pragma once

#include "cuda/cell_plan.h"

namespace rondo::cuda {

constexpr int kMessageBytes = 16;

/// An operand is a run of panels, each what a warp reads with one load: 64 bytes of depth for every row.
constexpr int kPanelRowBytes = 64;
constexpr int kPanelBytes = kFragmentBatch * kPanelRowBytes;

RONDO_INLINE constexpr int operand_offset(int row, int depth_bytes) {
    return depth_bytes / kPanelRowBytes * kPanelBytes + row * kPanelRowBytes + depth_bytes % kPanelRowBytes;
}

}  // namespace rondo::cuda
