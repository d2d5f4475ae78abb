// Seeded draws of operators, option combinations, odd sizes and placements.
#pragma once

#include "common/checker.h"

namespace rondo::test {

struct DrawLimits {
    uint32_t steps, batch, width, layers;
    /// Only the cells and options that a weights-resident kernel is meant to run.
    bool common_options_only = false;
};

/// Draws kinks (ReLU, clips) under a backward pass only for exact dtypes, where rounding cannot cross them.
Scenario draw_sequence(Random& random, DrawLimits limits, DType dtype, bool tf32 = false);
Scenario draw_single_step(Random& random, DrawLimits limits, DType dtype, bool tf32 = false);

struct NumberFormat {
    DType dtype;
    bool tf32 = false;
};

inline const std::vector<NumberFormat> kFastFormats{
    {dtype::Float16()}, {dtype::BFloat16()}, {dtype::Float32(), true}, {dtype::Float32()}};

using harness::random_scenario;
Scenario random_scenario(AnyParam param, Sizes sizes, NumberFormat format, Random& random);

/// Checks `count` draws from consecutive seeds. They take the formats in turn, and every third runs in
/// chunks.
void check_draws(Checker& checker, int count, DrawLimits limits, uint32_t first_seed,
                 const std::vector<NumberFormat>& formats = kFastFormats,
                 decltype(draw_sequence) draw = draw_sequence);

}  // namespace rondo::test
