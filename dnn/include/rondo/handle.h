#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rondo/export.h"

struct CUstream_st;

namespace rondo {

class Backend;

struct CpuOptions {
    using Task = void (*)(void* data, size_t index);
    /// Calls task(data, index) once for each index below `count`, and returns when all have finished. The
    /// calls may run in any order and on any threads, even one after another on the caller's.
    using ParallelFor = std::function<void(size_t count, Task task, void* data)>;

    /// The most threads that one call uses, the caller's among them.
    int threads = 1;
    /// The runtime's own pool. Without one, the handle starts `threads - 1` threads.
    ParallelFor parallel_for = {};
    /// One of Handle::cpu_instruction_sets(); empty for the best.
    std::string instruction_set = {};
    /// The microseconds that sharing a job costs. Work that would gain less stays on the caller's thread.
    double fork_cost = 2;
};

/// One backend on one device. One thread uses a handle at a time, and it outlives its operators.
class RONDO_API Handle {
public:
    /// The reference: host memory, one thread, float64 arithmetic.
    static std::unique_ptr<Handle> make_naive();
    /// The tuned CPU backend: host memory, and calls that have finished when they return.
    static std::unique_ptr<Handle> make_cpu(const CpuOptions& options = {});
    /// Those that this build has and this processor runs, best first.
    static std::vector<std::string> cpu_instruction_sets();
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

    /// "naive", "cpu" or "cuda".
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
