#pragma once

#include "cpu/kernels.h"
#include "cpu/threads/threads.h"

namespace rondo::cpu {

/// What one handle's algorithms run on.
struct Context {
    explicit Context(const CpuOptions& options);

    /// Any float dtypes and strides, on the calling thread.
    void copy(const Copy& job) const;

    // The cost models' rough figures for one core, in microseconds.
    double multiply_time(double products) const { return products / (8e3 * kernels.lanes); }
    /// To read `bytes` out of `resident` bytes that the core comes back to again and again.
    double read_time(double bytes, double resident) const {
        return bytes / (resident <= 0.9 * static_cast<double>(cache_bytes) ? 250e3 : 110e3);
    }
    /// To read or write data that is in some cache, and data that is in none.
    static double copy_time(double bytes) { return bytes / 110e3; }
    static double stream_time(double bytes) { return bytes / 40e3; }

    const Kernels& kernels;
    Threads threads;
    /// One core's level 2 cache.
    int64_t cache_bytes;
};

}  // namespace rondo::cpu
