// Each backend defines its own factory.
#pragma once

#include <memory>

#include "common/backend.h"

namespace rondo {

std::unique_ptr<Backend> make_naive_backend();
std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options);
std::vector<std::string> supported_instruction_sets();
std::unique_ptr<Backend> make_cuda_backend(CUstream_st* stream);

}  // namespace rondo
