// Runs the manual's C++ samples against the installed package.
#include <rondo/rondo.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace {

std::byte* allocate(size_t bytes) {
    static std::vector<std::vector<std::byte>> memory;
    return memory.emplace_back(bytes).data();
}

rondo::TensorND filled(const rondo::TensorShape& shape, float value) {
    const rondo::TensorND tensor(allocate(shape.total_nr_elems() * sizeof(float)),
                                 {shape, rondo::dtype::Float32()});
    std::fill_n(tensor.ptr<float>(), shape.total_nr_elems(), value);
    return tensor;
}

bool starts_with(const rondo::TensorND& tensor, double value) {
    return std::abs(tensor.ptr<float>()[0] - value) < 1e-6;
}

bool readme() {
    constexpr size_t T = 3, N = 2, I = 4, H = 256;
    // With zero weights each gate is a half and the candidate zero, so c halves at every step.
    const auto x = filled({T, N, I}, 1), hx = filled({2, N, H}, 1), cx = filled({2, N, H}, 1);
    const auto weights = filled({4 * H * (I + 3 * H + 4)}, 0);
#include "README.inc"
    return starts_with(y, 0.5 * std::tanh(0.5)) && starts_with(cy, 0.125);
}

bool cpu() {
#include "cpu.inc"
    return handle->name() == std::string("cpu");
}

bool layer_norm(rondo::Handle* handle) {
    const auto x = filled({2, 768}, 1), skip = filled({2, 768}, 2), weight = filled({768}, 1),
               bias = filled({768}, 5);
    auto dst = filled({2, 768}, 0), mean = filled({2}, 0), rstd = filled({2}, 0);
#include "layer_norm.inc"
    return starts_with(skip, 3) && starts_with(mean, 3) && starts_with(dst, 5);
}

bool matrix_mul(rondo::Handle* handle) {
    const auto x = filled({2, 4}, 1), w = filled({3, 4}, 2), bias = filled({3}, 2), skip = filled({2, 3}, 1);
    auto dst = filled({2, 3}, 0), pre = filled({2, 3}, 0);
#include "matrix_mul.inc"
    return starts_with(dst, 11);
}

bool elemwise(rondo::Handle* handle) {
    const auto x = filled({2, 3}, 1), bias = filled({3}, 2);
    auto dst = filled({2, 3}, 0);
#include "elemwise.inc"
    return starts_with(dst, 3);
}

}  // namespace

int main() {
    const auto handle = rondo::Handle::make_cpu();
    int failures = 0;
    for (const auto& [page, holds] : {std::pair{"README", readme()},
                                      {"cpu", cpu()},
                                      {"layer_norm", layer_norm(handle.get())},
                                      {"matrix_mul", matrix_mul(handle.get())},
                                      {"elemwise", elemwise(handle.get())}}) {
        if (holds) continue;
        std::printf("The sample in %s.md gives a wrong result\n", page);
        ++failures;
    }
    return failures;
}
