#pragma once

#include <filesystem>

#include "harness/scenario.h"

namespace rondo::harness {

/// A one-layer LSTM on one sequence from a zero state, as three files of little-endian float32:
/// weights.f32 (the flat form), input.f32 [T, I] and output.f32 [T, H]. Their sizes give T, I and H.
class RawCase {
public:
    explicit RawCase(const std::filesystem::path& folder);

    Scenario scenario(DType dtype) const;
    const std::vector<double>& expected() const { return m_output; }

private:
    std::vector<double> m_weights, m_input, m_output;
    size_t m_hidden = 0, m_steps = 0;
};

}  // namespace rondo::harness
