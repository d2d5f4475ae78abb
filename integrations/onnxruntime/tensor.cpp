#include "tensor.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace rondo::ort {

DType dtype_of(ONNXTensorElementDataType type) {
    switch (type) {
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return dtype::Float32();
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return dtype::Float16();
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return dtype::BFloat16();
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return dtype::Float64();
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return dtype::Int32();
        default: return {};
    }
}

Tensor::Tensor(const OrtValue* value) {
    ONNXTensorElementDataType type{};
    const int64_t* extents = nullptr;
    size_t rank = 0;
    Ort::ThrowOnError(Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &type, &extents, &rank));
    dtype = dtype_of(type);
    shape = {extents, rank};
    data = static_cast<std::byte*>(const_cast<void*>(Ort::ConstValue(value).GetTensorRawData()));
}

size_t Tensor::bytes() const { return dtype.size(element_count(shape)); }

TensorND Tensor::as(const TensorShape& extents, size_t first) const {
    return *this ? TensorND(data + dtype.size(first), {extents, dtype}) : TensorND();
}

void Tensor::expect(const char* name, std::initializer_list<size_t> extents) const {
    if (*this && !std::ranges::equal(shape, extents, std::cmp_equal<int64_t, size_t>))
        fail(name, ": expected shape ", shape_text(extents), ", got ", shape_text(shape));
}

size_t element_count(Extents extents) {
    return std::accumulate(extents.begin(), extents.end(), size_t{1}, std::multiplies<>());
}

}  // namespace rondo::ort
