// What a backend's Elemwise algorithms see: sources already broadcast, and as few axes as their strides
// allow.
#pragma once

#include "common/algorithm.h"
#include "common/elemwise/functions.h"

namespace rondo::elemwise {

/// Axis 0 is the one along which dst's elements lie closest. There is at least one axis.
struct Problem {
    static constexpr int kMostAxes = TensorShape::MAX_NDIM;

    Mode mode = {};
    DType dtype;
    int arity = 0;
    int axes = 0;
    int64_t extents[kMostAxes] = {};
    int64_t dst_strides[kMostAxes] = {};
    int64_t source_strides[kMostSources][kMostAxes] = {};
    int64_t elements = 0;

    bool operator==(const Problem&) const = default;
    bool empty() const { return elements == 0; }
};

/// dst may be exactly any of the sources.
struct Tensors {
    const void* sources[kMostSources] = {};
    void* dst = nullptr;
};

}  // namespace rondo::elemwise
