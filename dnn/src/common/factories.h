// Each backend defines its own factory.
#pragma once

#include <memory>

#include "common/backend.h"

namespace rondo {

std::unique_ptr<Backend> make_naive_backend();
std::unique_ptr<Backend> make_cuda_backend(CUstream_st* stream);

}  // namespace rondo
