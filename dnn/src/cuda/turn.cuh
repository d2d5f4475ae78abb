#pragma once

namespace rondo::cuda {

/// The right to start products, which two warpgroups pass back and forth through barriers 1 and 2.
class Turn {
public:
    __device__ explicit Turn(int group) : m_group(group) {
        if (group == 1) pass();
    }

    __device__ void take() const {
        asm volatile("bar.sync %0, %1;" ::"r"(1 + m_group), "n"(kThreads) : "memory");
    }
    __device__ void pass() const {
        asm volatile("bar.arrive %0, %1;" ::"r"(2 - m_group), "n"(kThreads) : "memory");
    }
    /// Leaves no barrier half met.
    __device__ void finish() const {
        if (m_group == 0) take();
    }

private:
    static constexpr int kThreads = 256;

    int m_group;
};

}  // namespace rondo::cuda
