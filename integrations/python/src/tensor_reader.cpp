#include "tensor_reader.h"

#include <algorithm>
#include <format>

#include "rondo/error.h"

namespace rondo::python {
namespace {

DType to_dtype(nb::dlpack::dtype given) {
    using enum nb::dlpack::dtype_code;
    struct Entry {
        nb::dlpack::dtype_code code;
        uint8_t bits;
        DType dtype;
    };
    static constexpr Entry kEntries[] = {{Float, 32, dtype::Float32()},   {Float, 16, dtype::Float16()},
                                         {Bfloat, 16, dtype::BFloat16()}, {Float, 64, dtype::Float64()},
                                         {UInt, 8, dtype::Uint8()},       {Int, 32, dtype::Int32()},
                                         {Int, 64, dtype::Int64()},       {Bool, 8, dtype::Bool()}};
    for (const Entry& entry : kEntries) {
        if (given == nb::dlpack::dtype{static_cast<uint8_t>(entry.code), entry.bits, 1}) return entry.dtype;
    }
    return {};
}

[[noreturn]] void refuse(const char* name, const char* expected, nb::handle tensor, const char* attribute) {
    const nb::object value = tensor.attr(attribute);
    throw Error(std::format("{}: expected {}, got {}", name, expected, nb::str(nb::handle(value)).c_str()));
}

}  // namespace

TensorND TensorReader::operator()(const char* name, nb::handle tensor) const {
    if (tensor.is_none()) return {};
    const nb::dlpack::dltensor given = pytorch::describe(tensor);
    if (given.device.device_type != m_device.device_type || given.device.device_id != m_device.device_id)
        refuse(name, "a tensor on the input's device", tensor, "device");

    // To Rondo, no axes would mean no tensor.
    if (given.ndim == 0 || std::cmp_greater(given.ndim, TensorShape::MAX_NDIM))
        refuse(name, "1 to 7 axes", tensor, "shape");
    TensorLayout layout;
    layout.ndim = given.ndim;
    std::copy_n(given.shape, given.ndim, layout.shape);
    std::copy_n(given.strides, given.ndim, layout.stride);
    layout.dtype = to_dtype(given.dtype);
    if (!layout.dtype.valid()) refuse(name, "a dtype that Rondo has", tensor, "dtype");
    return {static_cast<std::byte*>(given.data) + given.byte_offset, layout};
}

}  // namespace rondo::python
