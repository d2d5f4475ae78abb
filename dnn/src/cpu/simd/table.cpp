#include "cpu/simd/entries.h"
#include "cpu/simd/vector.h"

namespace rondo::cpu::RONDO_SIMD {

extern constinit const Kernels kKernels{.name = HWY_STR(RONDO_SIMD),
                                        .lanes = kLanes,
                                        .tiles = tiles,
                                        .double_tiles = double_tiles,
                                        .dots = dots,
                                        .double_dots = double_dots,
                                        .copy = copy,
                                        .map_for = map_for,
                                        .normalize = normalize,
                                        .normalize_backward = normalize_backward,
                                        .project = project,
                                        .forward = forward,
                                        .backward = backward};

}  // namespace rondo::cpu::RONDO_SIMD
