// Elemwise's ADD beside a kernel written for just that.
#include <print>

#include "bench/cuda/cold_calls.h"
#include "bench/cuda/plain_kernels.h"

namespace rondo::bench {
namespace {

Measurement measure(Handle& handle, const GpuTimer& timer, const Extents& extents, const Precision& precision,
                    const ExecutionPolicy& policy) {
    const TensorShape shape(extents);
    ColdCalls calls(handle, timer, 3 * precision.dtype.size(shape.total_nr_elems()));
    const auto x = calls.make(shape, precision.dtype), y = calls.make(shape, precision.dtype),
               dst = calls.make(shape, precision.dtype);
    Elemwise add(&handle);
    add.param().mode = Elemwise::Mode::ADD;
    add.execution_policy() = policy;
    const double time = calls.time([&](size_t i) { add.exec({x[i], y[i]}, dst[i]); });
    const std::vector<double> results = read_end(dst[0], extents[1]);
    const double peer = calls.time([&](size_t i) { plain_add(x[i], y[i], dst[i], timer.stream()); });
    return {name_of(extents), precision,
            "infer",          {add.last_algorithm(), time},
            {"add", peer},    harness::relative_error(results, read_end(dst[0], extents[1]))};
}

const Suite kSuite("cuda", "elemwise", [](const Options& options, Report& report) {
    std::println("{}", gpu_name());
    measure_each(options, {{16384, 4096}, {8192, 1001}, {32, 4096}}, report, measure);
});

}  // namespace
}  // namespace rondo::bench
