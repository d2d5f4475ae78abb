// Runs the README's example against the installed package.
#include <rondo/rondo.h>

#include <cmath>
#include <vector>

int main() {
    constexpr size_t T = 3, N = 2, I = 4, H = 256;
    // With zero weights each gate is a half and the candidate zero, so c halves at every step.
    std::vector<float> x_data(T * N * I, 1), h_data(2 * N * H, 1), c_data(2 * N * H, 1);
    std::vector<float> weight_data(4 * H * (I + 3 * H + 4));
    const auto tensor = [](std::vector<float>& data, const rondo::TensorShape& shape) {
        return rondo::TensorND(data.data(), {shape, rondo::dtype::Float32()});
    };
    const rondo::TensorND x = tensor(x_data, {T, N, I}), hx = tensor(h_data, {2, N, H}),
                          cx = tensor(c_data, {2, N, H});
    const rondo::TensorND weights = tensor(weight_data, {weight_data.size()});
    std::vector<std::vector<std::byte>> memory;
    const auto allocate = [&](size_t bytes) { return memory.emplace_back(bytes).data(); };

#include "readme_example.inc"

    return std::abs(y.ptr<float>()[0] - 0.5 * std::tanh(0.5)) < 1e-6 && cy.ptr<float>()[0] == 0.125F ? 0 : 1;
}
