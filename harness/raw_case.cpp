#include "harness/raw_case.h"

#include <fstream>
#include <stdexcept>

namespace rondo::harness {
namespace {

std::vector<double> read_floats(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot open " + path.string());
    std::vector<std::byte> bytes(std::filesystem::file_size(path));
    if (bytes.empty() || bytes.size() % sizeof(float) != 0)
        throw std::runtime_error(path.string() + " does not hold whole float32 values");
    if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
        throw std::runtime_error("cannot read " + path.string());
    return decode(bytes, dtype::Float32());
}

}  // namespace

RawCase::RawCase(const std::filesystem::path& folder)
    : m_weights(read_floats(folder / "weights.f32")),
      m_input(read_floats(folder / "input.f32")),
      m_output(read_floats(folder / "output.f32")) {
    // I/H is fixed by the two sequences, so the weights' 4H(I + H + 2) values allow one H at most.
    for (m_hidden = 1; 4 * m_hidden * m_hidden < m_weights.size(); ++m_hidden) {
        m_steps = m_output.size() / m_hidden;
        if (m_output.size() % m_hidden != 0 || m_input.size() % m_steps != 0) continue;
        if (4 * m_hidden * (m_input.size() / m_steps + m_hidden + 2) == m_weights.size()) return;
    }
    throw std::runtime_error("the sizes of the files in " + folder.string() +
                             " fit no one-layer LSTM with biases at batch 1");
}

Scenario RawCase::scenario(DType dtype) const {
    return {
        param::LSTM{.hidden_size = static_cast<uint32_t>(m_hidden), .fwd_mode = param::FwdMode::INFERENCE},
        {{recurrent::X, {{m_steps, 1, m_input.size() / m_steps}, dtype, m_input}},
         {recurrent::WEIGHTS, {{m_weights.size()}, dtype, m_weights}}}};
}

}  // namespace rondo::harness
