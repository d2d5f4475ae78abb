#include "cpu/instruction_sets.h"

#include "common/factories.h"

namespace rondo {
namespace cpu {

// clang-format off
namespace avx512 { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace sse4 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

namespace {

/// Best first.
std::vector<const Kernels*> supported_kernels() {
#ifdef __x86_64__
    std::vector<const Kernels*> supported;
    __builtin_cpu_init();
    if (__builtin_cpu_supports("x86-64-v4")) supported.push_back(&avx512::kKernels);
    if (__builtin_cpu_supports("x86-64-v3")) supported.push_back(&avx2::kKernels);
    if (__builtin_cpu_supports("x86-64-v2")) supported.push_back(&sse4::kKernels);
    return supported;
#else
    return {&neon::kKernels};
#endif
}

}  // namespace

const Kernels& kernels_for(const std::string& instruction_set) {
    std::string names;
    for (const Kernels* kernels : supported_kernels()) {
        if (instruction_set.empty() || instruction_set == kernels->name) return *kernels;
        names += (names.empty() ? "" : ", ") + std::string(kernels->name);
    }
    if (names.empty()) fail("this processor lacks SSE4.2");
    fail("instruction_set: expected one of {}, got \"{}\"", names, instruction_set);
}

}  // namespace cpu

std::vector<std::string> supported_instruction_sets() {
    std::vector<std::string> names;
    for (const cpu::Kernels* kernels : cpu::supported_kernels()) names.emplace_back(kernels->name);
    return names;
}

}  // namespace rondo
