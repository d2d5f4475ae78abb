// A state is Float32 or of the data's own type, or absent.
#pragma once

#include "common/device/view.h"
#include "cuda/platform.cuh"

namespace rondo::cuda {

/// A state whose load may still be in flight: only value() waits for it.
template <class Element>
class Loaded {
public:
    __device__ __forceinline__ void read(const View& state, int row, int unit) {
        const bool wide = sizeof(Element) == 4 || state.dtype == DTypeEnum::Float32;
        if (state && wide) m_wide = state.at<float>(0, row, unit);
        if (state && !wide) m_narrow = state.at<Element>(0, row, unit);
    }

    __device__ float value() const { return m_wide + static_cast<float>(m_narrow); }

private:
    float m_wide = 0;
    Element m_narrow{};
};

template <class Element>
__device__ __forceinline__ void write_state(const View& state, int row, int unit, float value) {
    const bool wide = sizeof(Element) == 4 || state.dtype == DTypeEnum::Float32;
    if (state && wide) state.at<float>(0, row, unit) = value;
    if (state && !wide) state.at<Element>(0, row, unit) = static_cast<Element>(value);
}

}  // namespace rondo::cuda
