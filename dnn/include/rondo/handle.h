#pragma once

#include <memory>

#include "rondo/export.h"

struct CUstream_st;

namespace rondo {

class Backend;

/// One backend on one device. One thread uses a handle at a time, and it outlives its operators.
class RONDO_API Handle {
public:
    /// The reference: host memory, one thread, float64 arithmetic.
    static std::unique_ptr<Handle> make_naive();
    /// Runs on the current CUDA device, in the order of `stream` (a cudaStream_t).
    /// Throws without a GPU of compute capability 8.0 or later, or in a build without CUDA.
    static std::unique_ptr<Handle> make_cuda(CUstream_st* stream = nullptr);

    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle();

    template <class Operator>
    std::unique_ptr<Operator> create_operator() {
        return std::make_unique<Operator>(this);
    }

    /// "naive" or "cuda".
    const char* name() const;
    /// Later calls go to this stream. Legal during graph capture; throws on a host backend.
    void set_stream(CUstream_st* stream);
    /// Waits for the calls made so far, then does check_errors().
    void synchronize();
    /// Throws, once, if a finished call met a fault that only the device could see. Does not wait.
    void check_errors();

private:
    friend class OperatorBase;
    explicit Handle(std::unique_ptr<Backend> backend);

    std::unique_ptr<Backend> m_backend;
};

}  // namespace rondo
