#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "rondo/export.h"
#include "rondo/param.h"

namespace rondo::param {

/// The param as bytes that every later release reads.
template <class Param>
RONDO_API std::vector<std::byte> serialize(const Param& param);

/// A field that the bytes lack takes its default. Throws Error for truncated or foreign bytes, another
/// operator's param, or a setting that this release does not know.
template <class Param>
RONDO_API Param deserialize(std::span<const std::byte> bytes);

}  // namespace rondo::param
