#pragma once

#include "pytorch.h"
#include "rondo/tensor.h"

namespace rondo::python {

/// Views the tensors of one call, which must all be on the device of its input.
class TensorReader {
public:
    explicit TensorReader(nb::handle input) : m_device(pytorch::describe(input).device) {}

    nb::dlpack::device device() const { return m_device; }
    /// None gives an absent tensor.
    TensorND operator()(const char* name, nb::handle tensor) const;

private:
    nb::dlpack::device m_device;
};

}  // namespace rondo::python
