#pragma once

#include "common/device/view.h"
#include "cuda/prefetch.cuh"
#include "cuda/shared_address.cuh"

namespace rondo::cuda {

/// One thread's element of a view, step by step.
template <class T>
class Cursor {
public:
    Cursor() = default;
    __device__ Cursor(const View& view, int row, int column, bool wanted)
        : m_place(reinterpret_cast<std::byte*>(&view.at<T>(0, row, column))),
          m_step_bytes(view.step_stride * static_cast<int64_t>(sizeof(T))),
          m_exists(settled(view && wanted ? 1 : 0) != 0) {}

    __device__ explicit operator bool() const { return m_exists; }
    __device__ T& operator[](unsigned column) const { return reinterpret_cast<T*>(m_place)[column]; }
    __device__ std::byte* bytes() const { return m_place; }
    __device__ void advance() { m_place += m_step_bytes; }

    /// A load has a few steps to arrive, which is too little for one that misses L2. A prefetch past the end
    /// cannot fault, but an unmapped address holds it up for microseconds.
    __device__ void prefetch_later_step(unsigned column, int steps_left) const {
        constexpr int kStepsAhead = 8;
        prefetch_if(steps_left > kStepsAhead,
                    reinterpret_cast<T*>(m_place + kStepsAhead * m_step_bytes) + column);
    }

private:
    std::byte* m_place;
    int64_t m_step_bytes;
    bool m_exists;
};

}  // namespace rondo::cuda
