#include "rondo/dtype.h"

namespace rondo {
namespace {

struct Traits {
    const char* name;
    size_t size;
    DTypeCategory category;
};

Traits traits_of(DTypeEnum value) {
    switch (value) {
        case DTypeEnum::Float16: return {"Float16", 2, DTypeCategory::FLOAT};
        case DTypeEnum::BFloat16: return {"BFloat16", 2, DTypeCategory::FLOAT};
        case DTypeEnum::Float32: return {"Float32", 4, DTypeCategory::FLOAT};
        case DTypeEnum::Float64: return {"Float64", 8, DTypeCategory::FLOAT};
        case DTypeEnum::Uint8: return {"Uint8", 1, DTypeCategory::INT};
        case DTypeEnum::Int32: return {"Int32", 4, DTypeCategory::INT};
        case DTypeEnum::Int64: return {"Int64", 8, DTypeCategory::INT};
        case DTypeEnum::Byte: return {"Byte", 1, DTypeCategory::OTHER};
        case DTypeEnum::Bool: return {"Bool", 1, DTypeCategory::BOOL};
        default: return {"no dtype", 0, DTypeCategory::OTHER};
    }
}

}  // namespace

const char* DType::name() const { return traits_of(m_value).name; }
DTypeCategory DType::category() const { return traits_of(m_value).category; }
size_t DType::size(size_t elements) const { return traits_of(m_value).size * elements; }

}  // namespace rondo
