// Scoped changes to the calling thread's CUDA state.
#pragma once

namespace rondo::python {

/// Selects a GPU. That also gives the thread a CUDA context, which autograd's threads may start without.
class CurrentGpu {
public:
    explicit CurrentGpu(int gpu);
    CurrentGpu(const CurrentGpu&) = delete;
    CurrentGpu& operator=(const CurrentGpu&) = delete;
    ~CurrentGpu();

private:
    int m_gpu;
    int m_before = 0;
};

/// Lets the thread make a handle during graph capture, which is often a stream's first use.
class RelaxedCapture {
public:
    RelaxedCapture();
    RelaxedCapture(const RelaxedCapture&) = delete;
    RelaxedCapture& operator=(const RelaxedCapture&) = delete;
    ~RelaxedCapture();

private:
    int m_before = 0;
};

}  // namespace rondo::python
