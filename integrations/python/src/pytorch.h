// All that the extension asks of PyTorch. It goes through DLPack and PyTorch's stable C functions, looked up
// at run time, so one build serves every version. Only parallel_for may be called without the GIL.
#pragma once

#include <nanobind/ndarray.h>

#include "rondo/handle.h"

namespace rondo::python {

namespace nb = nanobind;

namespace pytorch {

/// Call it once, before the rest.
void connect();

/// Valid while the tensor lives unchanged.
nb::dlpack::dltensor describe(nb::handle tensor);
/// A tensor of bytes on the device of `like`.
nb::object allocate(nb::handle like, size_t bytes);
CUstream_st* current_stream(nb::dlpack::device device);

int thread_count();
void parallel_for(size_t count, CpuOptions::Task task, void* data);

}  // namespace pytorch
}  // namespace rondo::python
