// LayerNorm beside a copy, and its backward pass beside the sum of two tensors: the least that each could
// move.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <print>

#include "bench/cuda/cold_calls.h"
#include "bench/cuda/plain_kernels.h"
#include "bench/shapes.h"

namespace rondo::bench {
namespace {

const std::vector<Extents> kShapes{{262144, 64}, {65536, 256},  {32768, 768}, {16384, 4096},
                                   {8192, 1001}, {1024, 65536}, {8, 1048576}, {32, 4096}};

/// With a weight and a bias, and every output.
class NormRun {
public:
    NormRun(Handle& handle, const GpuTimer& timer, const Extents& extents, DType dtype,
            const ExecutionPolicy& policy)
        : m_handle(handle),
          m_stream(timer.stream()),
          m_width(extents[1]),
          m_forward(&handle),
          m_backward(&handle),
          m_calls(handle, timer, 2 * dtype.size(extents[0] * m_width)) {
        for (ColdCalls::Copies* matrix : {&m_x, &m_dy, &m_out})
            *matrix = m_calls.make(TensorShape(extents), dtype);
        for (ColdCalls::Copies* row : {&m_weight, &m_bias, &m_dweight, &m_dbias})
            *row = m_calls.make({m_width}, dtype);
        for (ColdCalls::Copies* column : {&m_mean, &m_rstd})
            *column = m_calls.make({extents[0]}, dtype::Float32());
        m_forward.param() = m_backward.param() = {.normalized_size = m_width};
        m_forward.execution_policy() = m_backward.execution_policy() = policy;
    }

    void measure_forward(Measurement& row) {
        const size_t bytes = m_forward.get_workspace_in_bytes(m_x.layout, m_weight.layout, m_bias.layout,
                                                              m_out.layout, m_mean.layout, m_rstd.layout);
        const harness::Tensor workspace = harness::make_bytes(m_handle, bytes);
        row.peer = {"copy", m_calls.time([&](size_t i) { plain_copy(m_x[i], m_out[i], m_stream); })};
        const double time = m_calls.time([&](size_t i) {
            m_forward.exec(m_x[i], m_weight[0], m_bias[0], m_out[i], m_mean[i], m_rstd[i],
                           workspace.workspace());
        });
        row.rondo = {m_forward.last_algorithm(), time, bytes};

        std::vector<double> y = normalized();
        const std::vector<double> weight = last_row(m_weight), bias = last_row(m_bias);
        for (size_t i = 0; i < m_width; ++i) y[i] = y[i] * weight[i] + bias[i];
        row.error = harness::relative_error(last_row(m_out), y);
    }

    /// Follows measure_forward(), whose statistics it takes.
    void measure_backward(Measurement& row) {
        const size_t bytes =
            m_backward.get_workspace_in_bytes(m_dy.layout, m_x.layout, m_weight.layout, m_mean.layout,
                                              m_rstd.layout, m_out.layout, m_dweight.layout, m_dbias.layout);
        const harness::Tensor workspace = harness::make_bytes(m_handle, bytes);
        row.peer = {"add", m_calls.time([&](size_t i) { plain_add(m_x[i], m_dy[i], m_out[i], m_stream); })};
        const double time = m_calls.time([&](size_t i) {
            m_backward.exec(m_dy[i], m_x[i], m_weight[0], m_mean[i], m_rstd[i], m_out[i], m_dweight[0],
                            m_dbias[0], workspace.workspace());
        });
        row.rondo = {m_backward.last_algorithm(), time, bytes};

        const std::vector<double> x = normalized(), weight = last_row(m_weight), ones(m_width, 1);
        std::vector<double> dx = last_row(m_dy);
        for (size_t i = 0; i < m_width; ++i) dx[i] *= weight[i];
        const double through_mean = mean_product(dx, ones), through_spread = mean_product(dx, x),
                     rstd = read_end(m_rstd[0], 1)[0];
        for (size_t i = 0; i < m_width; ++i) dx[i] = (dx[i] - through_mean - through_spread * x[i]) * rstd;
        row.error = harness::relative_error(last_row(m_out), dx);
    }

private:
    /// The peers compute something else, so the last row is checked against the equations.
    std::vector<double> last_row(const ColdCalls::Copies& tensor) const {
        return read_end(tensor[0], m_width);
    }

    double mean_product(const std::vector<double>& left, const std::vector<double>& right) const {
        return std::inner_product(left.begin(), left.end(), right.begin(), 0.0) /
               static_cast<double>(m_width);
    }

    std::vector<double> normalized() const {
        std::vector<double> x = last_row(m_x);
        const double mean = mean_product(x, std::vector<double>(m_width, 1));
        for (double& value : x) value -= mean;
        const double deviation = std::sqrt(mean_product(x, x) + m_forward.param().eps);
        for (double& value : x) value /= deviation;
        return x;
    }

    Handle& m_handle;
    cudaStream_t m_stream;
    size_t m_width;
    LayerNorm m_forward;
    LayerNormBackward m_backward;
    ColdCalls m_calls;
    ColdCalls::Copies m_x, m_dy, m_out, m_weight, m_bias, m_dweight, m_dbias, m_mean, m_rstd;
};

const Suite kSuite("cuda", "layer_norm", [](const Options& options, Report& report) {
    const GpuTimer timer;
    const auto handle = Handle::make_cuda(timer.stream());
    const std::vector<Extents> shapes = chosen_extents(options, kShapes);
    const bool infers = std::ranges::contains(options.modes, "infer");
    const bool trains = std::ranges::contains(options.modes, "train");
    const size_t total = shapes.size() * options.precisions.size() * (int{infers} + int{trains});
    std::println("{}; infer is the forward pass, and train the backward pass alone", gpu_name());
    for (const std::string& precision : options.precisions) {
        for (const Extents& extents : shapes) {
            Measurement row{name_of(extents), {precision, precisions().at(precision).dtype}, "infer", {}, {}};
            NormRun run(*handle, timer, extents, row.precision.dtype, options.policy);
            run.measure_forward(row);
            if (infers) report.add(row, total);
            if (!trains) continue;
            row.mode = "train";
            run.measure_backward(row);
            report.add(row, total);
        }
    }
});

}  // namespace
}  // namespace rondo::bench
