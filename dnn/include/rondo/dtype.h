#pragma once

#include <cstddef>
#include <cstdint>

#include "rondo/export.h"

namespace rondo {

/// Types that MegDNN has keep its numbers.
enum class DTypeEnum : uint8_t {
    Float32 = 0,
    Uint8 = 1,
    Int32 = 4,
    Byte = 8,
    Float16 = 9,
    BFloat16 = 11,
    Bool = 12,
    Float64 = 64,
    Int64 = 65,
    Invalid = 255,
};

enum class DTypeCategory : uint8_t { OTHER, FLOAT, INT, BOOL };

/// An element type, written as `dtype::Float32()`.
class RONDO_API DType {
public:
    constexpr DType() = default;
    constexpr explicit DType(DTypeEnum value) : m_value(value) {}

    constexpr DTypeEnum enumv() const { return m_value; }
    bool valid() const { return size() != 0; }
    const char* name() const;
    DTypeCategory category() const;
    /// The bytes that `elements` elements take.
    size_t size(size_t elements = 1) const;

    constexpr bool operator==(const DType&) const = default;

private:
    DTypeEnum m_value = DTypeEnum::Invalid;
};

namespace dtype {

template <DTypeEnum value>
struct Of : DType {
    constexpr Of() : DType(value) {}
};

using Float16 = Of<DTypeEnum::Float16>;
using BFloat16 = Of<DTypeEnum::BFloat16>;
using Float32 = Of<DTypeEnum::Float32>;
using Float64 = Of<DTypeEnum::Float64>;
using Uint8 = Of<DTypeEnum::Uint8>;
using Int32 = Of<DTypeEnum::Int32>;
using Int64 = Of<DTypeEnum::Int64>;
using Byte = Of<DTypeEnum::Byte>;
using Bool = Of<DTypeEnum::Bool>;

}  // namespace dtype
}  // namespace rondo
