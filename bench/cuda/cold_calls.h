// What the suites for memory-bound operators share.
#pragma once

#include <span>

#include "bench/cuda/gpu_timer.h"
#include "bench/suite.h"
#include "harness/tensor.h"

namespace rondo::bench {

using Extents = std::vector<size_t>;

/// The shapes that --only names, such as 1024x768, or else the defaults. Each has as many extents as those.
std::vector<Extents> chosen_extents(const Options& options, const std::vector<Extents>& defaults);
std::string name_of(const Extents& extents);

using Measure = Measurement (*)(Handle&, const GpuTimer&, const Extents&, const Precision&,
                                const ExecutionPolicy&);
/// Reports one row for each precision and shape.
void measure_each(const Options& options, const std::vector<Extents>& defaults, Report& report,
                  Measure measure);

/// A call's tensors in so many copies that each has left the cache before its turn comes again.
class ColdCalls {
public:
    /// One tensor's copies.
    struct Copies {
        harness::Tensor storage;
        TensorLayout layout;

        TensorND operator[](size_t copy) const;
    };

    /// `bytes` is what one call reads and writes.
    ColdCalls(const Handle& handle, const GpuTimer& timer, size_t bytes);

    /// Uniform values up to `bound`.
    Copies make(const TensorShape& shape, DType dtype, double bound = 1);
    /// Microseconds for call(copy).
    double time(const std::function<void(size_t)>& call) const;

private:
    const Handle& m_handle;
    const GpuTimer& m_timer;
    size_t m_copies;
    harness::Random m_random{1};
};

/// The last `count` elements of a contiguous tensor on the GPU.
std::vector<double> read_end(const TensorND& tensor, size_t count);

}  // namespace rondo::bench
