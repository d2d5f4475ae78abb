// LayerNorm beside oneDNN's, and beside a copy of the same tensor, which bounds both.
#include <algorithm>
#include <cstring>
#include <format>

#include "bench/cpu/cpu_timer.h"
#include "bench/cpu/onednn.h"
#include "bench/shapes.h"
#include "harness/tensor.h"

namespace rondo::bench {
namespace {

using harness::Tensor;

struct NormShape {
    size_t rows, width;

    std::string name() const { return std::format("{}x{}", rows, width); }
};

constexpr NormShape kShapes[] = {{4096, 768}, {128, 4096}, {65536, 64}, {1500, 1001}, {16, 512}};
constexpr float kEps = 1e-5F;

/// The tensors of one side. Both sides draw the same values.
struct NormTensors {
    NormTensors(const Handle& handle, NormShape shape, DType dtype) {
        harness::Random random(1);
        const auto draw = [&](std::initializer_list<Tensor*> tensors, const TensorLayout& layout) {
            for (Tensor* tensor : tensors) {
                *tensor = {handle, layout};
                tensor->fill_uniform(1, random);
            }
        };
        draw({&x, &y, &dy, &dx}, {{shape.rows, shape.width}, dtype});
        draw({&weight, &bias, &dweight, &dbias}, {{shape.width}, dtype::Float32()});
        draw({&mean, &rstd}, {{shape.rows}, dtype::Float32()});
    }

    Tensor x, y, dy, dx, weight, bias, dweight, dbias, mean, rstd;
};

class RondoNorm {
public:
    RondoNorm(Handle& handle, const NormTensors& tensors, bool training)
        : m_forward(&handle), m_backward(&handle), m_tensors(tensors), m_training(training) {
        m_forward.param() = m_backward.param() = {.eps = kEps, .normalized_size = tensors.x.layout()[1]};
        const TensorLayout &x = tensors.x.layout(), &weight = tensors.weight.layout(),
                           &mean = tensors.mean.layout();
        m_workspace = harness::make_bytes(
            handle, training ? m_backward.get_workspace_in_bytes(x, x, weight, mean, mean, x, weight, weight)
                             : m_forward.get_workspace_in_bytes(x, weight, weight, x, {}, {}));
    }

    void run() {
        const NormTensors& t = m_tensors;
        const Workspace workspace = m_workspace.workspace();
        if (!m_training)
            return m_forward.exec(t.x.view(), t.weight.view(), t.bias.view(), t.y.view(), {}, {}, workspace);
        m_forward.exec(t.x.view(), t.weight.view(), t.bias.view(), t.y.view(), t.mean.view(), t.rstd.view(),
                       workspace);
        m_backward.exec(t.dy.view(), t.x.view(), t.weight.view(), t.mean.view(), t.rstd.view(), t.dx.view(),
                        t.dweight.view(), t.dbias.view(), workspace);
    }

    Side side(double microseconds) const {
        return {m_forward.last_algorithm(), microseconds, m_workspace.workspace().size};
    }

private:
    LayerNorm m_forward;
    LayerNormBackward m_backward;
    const NormTensors& m_tensors;
    bool m_training;
    Tensor m_workspace;
};

std::vector<BoundPrimitive> onednn_passes(Onednn& onednn, const NormTensors& t, bool training) {
    const auto memory = [&](const Tensor& tensor) {
        const TensorLayout& layout = tensor.layout();
        const dnnl::memory::desc description(dnnl::memory::dims(layout.shape, layout.shape + layout.ndim),
                                             Onednn::type_of(layout.dtype),
                                             dnnl::memory::dims(layout.stride, layout.stride + layout.ndim));
        return dnnl::memory(description, onednn.engine, tensor.view().raw_ptr());
    };
    const BoundPrimitive::Arguments arguments{{DNNL_ARG_SRC, memory(t.x)},
                                              {DNNL_ARG_DST, memory(t.y)},
                                              {DNNL_ARG_SCALE, memory(t.weight)},
                                              {DNNL_ARG_SHIFT, memory(t.bias)},
                                              {DNNL_ARG_MEAN, memory(t.mean)},
                                              {DNNL_ARG_VARIANCE, memory(t.rstd)},
                                              {DNNL_ARG_DIFF_DST, memory(t.dy)},
                                              {DNNL_ARG_DIFF_SRC, memory(t.dx)},
                                              {DNNL_ARG_DIFF_SCALE, memory(t.dweight)},
                                              {DNNL_ARG_DIFF_SHIFT, memory(t.dbias)}};
    const dnnl::memory::desc x = memory(t.x).get_desc();
    const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
    const dnnl::layer_normalization_forward::primitive_desc forward(
        onednn.engine, training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference, x,
        x, kEps, flags, BoundPrimitive::attributes());
    std::vector<BoundPrimitive> passes{{onednn, forward, arguments}};
    if (training) {
        passes.emplace_back(onednn,
                            dnnl::layer_normalization_backward::primitive_desc(
                                onednn.engine, dnnl::prop_kind::backward, x, x, x, kEps, flags, forward,
                                BoundPrimitive::attributes()),
                            arguments);
    }
    return passes;
}

void copy_on_threads(const Tensor& to, const Tensor& from, int threads) {
    const Workspace source = from.workspace(), destination = to.workspace();
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
        const size_t first = source.size * part / threads, end = source.size * (part + 1) / threads;
        std::memcpy(destination.raw_ptr + first, source.raw_ptr + first, end - first);
    }
}

double distance(const NormTensors& ours, const NormTensors& theirs, bool training) {
    double worst = 0;
    for (const auto result :
         {&NormTensors::y, &NormTensors::dx, &NormTensors::dweight, &NormTensors::dbias}) {
        worst = std::max(worst, harness::relative_error((ours.*result).sample(), (theirs.*result).sample()));
        if (!training) break;
    }
    return worst;
}

/// Inference gets a second row, whose peer is the copy.
std::vector<Measurement> measure(Onednn& onednn, Handle& handle, NormShape shape, const Precision& precision,
                                 const std::string& mode, int threads) {
    const bool training = mode == "train";
    const NormTensors ours(handle, shape, precision.dtype), theirs(handle, shape, precision.dtype);
    RondoNorm rondo(handle, ours, training);
    const std::vector<BoundPrimitive> passes = onednn_passes(onednn, theirs, training);
    std::vector<std::function<void()>> calls{[&] { rondo.run(); },
                                             [&] { std::ranges::for_each(passes, &BoundPrimitive::run); }};
    if (!training) calls.emplace_back([&] { copy_on_threads(ours.dx, ours.x, threads); });
    const std::vector<double> times = best_times(calls);

    std::vector<Measurement> rows{{shape.name(),
                                   precision,
                                   mode,
                                   rondo.side(times[0]),
                                   {"oneDNN", times[1], passes.back().scratch_bytes()},
                                   distance(ours, theirs, training)}};
    if (!training)
        rows.push_back({shape.name(), precision, "copy", rondo.side(times[0]), {"memcpy", times[2]}});
    return rows;
}

const Suite kSuite("cpu", "layer_norm", [](const Options& options, Report& report) {
    if (!options.shapes.empty()) throw std::runtime_error("--shapes: this suite has its own");
    std::vector<NormShape> shapes;
    std::ranges::copy_if(kShapes, std::back_inserter(shapes), [&](NormShape shape) {
        return options.only.empty() || std::ranges::contains(options.only, shape.name());
    });
    std::vector<std::string> names = options.precisions;
    std::erase(names, "tf32");  // it has no products
    const size_t total =
        shapes.size() * names.size() * (options.modes.size() + std::ranges::count(options.modes, "infer"));
    if (total == 0) throw std::runtime_error("no shape and precision of this suite was asked for");

    const auto handle = Handle::make_cpu({.threads = options.threads});
    Onednn onednn(options);
    for (const NormShape shape : shapes) {
        for (const std::string& name : names) {
            for (const std::string& mode : options.modes) {
                for (const Measurement& row :
                     measure(onednn, *handle, shape, precisions().at(name), mode, options.threads))
                    report.add(row, total);
            }
        }
    }
});

}  // namespace
}  // namespace rondo::bench
