#include "layer_norm.h"

#include <algorithm>

#include "rondo/oprs/elemwise.h"
#include "rondo/oprs/layer_norm.h"
#include "workers.h"

namespace rondo::ort {
namespace {

enum Input : uint8_t { kX, kScale, kBias };
enum Output : uint8_t { kY, kMean, kInverseDeviation };

/// Mean or InvStdDev. Where stash_type is narrower than Rondo's statistics, they pass through scratch.
class Statistic {
public:
    Statistic(const Call& call, Output output, Extents shape, DType data)
        : m_wanted(call.output(output, shape)),
          m_layout({element_count(shape)}, data == dtype::Float64() ? data : dtype::Float32()),
          m_wide(
              call.scratch(m_wanted && m_wanted.dtype != m_layout.dtype ? m_layout.span().dist_byte() : 0)) {}

    TensorND computed() const {
        return is_staged() ? TensorND(m_wide.get().raw_ptr, m_layout) : m_wanted.as(m_layout);
    }

    void finish() const {
        if (!is_staged()) return;
        m_layout.dtype == dtype::Float64() ? narrow<double>() : narrow<float>();
    }

private:
    bool is_staged() const { return m_wide.get().size != 0; }

    template <class Wide>
    void narrow() const {
        const std::span wide(computed().ptr<Wide>(), m_layout[0]);
        const auto convert = [&]<class Narrow>(Narrow* to) {
            std::ranges::transform(wide, to, [](Wide value) { return Narrow(static_cast<float>(value)); });
        };
        const TensorND wanted = m_wanted.as(m_layout);
        m_wanted.dtype == dtype::BFloat16() ? convert(wanted.ptr<Ort::BFloat16_t>())
                                            : convert(wanted.ptr<float>());
    }

    Tensor m_wanted;
    TensorLayout m_layout;
    Scratch m_wide;
};

void expect_broadcast(const char* name, const Tensor& parameter, const Tensor& x) {
    const auto fits = [](int64_t own, int64_t target) { return own == 1 || own == target; };
    const Extents shape = parameter.shape;
    if (shape.size() > x.shape.size() || !std::ranges::equal(shape, x.shape.last(shape.size()), fits))
        fail(name, ": expected a shape that broadcasts to X's ", shape_text(x.shape), ", got ",
             shape_text(shape));
}

/// Whether it has one value for each column and is the same for every row, as LayerNorm's parameters are.
bool is_one_row(const Tensor& parameter, Extents row) {
    const Extents shape = parameter.shape;
    const size_t width = element_count(row);
    return !parameter || (element_count(shape) == width &&
                          element_count(shape.last(std::min(shape.size(), row.size()))) == width);
}

/// The tensor with X's rank, less the axes along which X has one element, so that any real rank fits.
TensorND aligned_with(const Tensor& x, const Tensor& tensor) {
    std::vector<size_t> extents;
    const size_t missing = x.shape.size() - tensor.shape.size();
    for (size_t axis = 0; axis < x.shape.size(); ++axis) {
        if (x.shape[axis] != 1) extents.push_back(axis < missing ? 1 : tensor.shape[axis - missing]);
    }
    return tensor.as(TensorShape(extents));
}

class LayerNormKernel final : public Kernel {
public:
    LayerNormKernel(const Node& node, int threads) : m_attributes(node.attributes), m_workers(threads) {
        const DType stash = dtype_of(static_cast<ONNXTensorElementDataType>(m_attributes.stash_type));
        if (stash == dtype::Float64() && node.dtype != stash)
            fail("stash_type: Rondo computes the statistics of ", node.dtype.name(), " data in Float32");
        if (stash != dtype::Float32() && stash != dtype::BFloat16() && stash != dtype::Float64())
            fail("stash_type: expected FLOAT or BFLOAT16, got type ", m_attributes.stash_type);
        // Any query makes Rondo check the param, and say what it refuses.
        TensorLayout unused;
        LayerNorm::deduce_layout_fwd_impl({{1}, node.dtype}, param_for(1), unused, unused, unused);
    }

    void run(const Call& call) override {
        const Tensor x = call.input(kX), scale = call.input(kScale), bias = call.input(kBias);
        expect_broadcast("Scale", scale, x);
        expect_broadcast("B", bias, x);
        const Extents row = x.shape.subspan(first_axis(x));
        std::vector<int64_t> per_row(x.shape.begin(), x.shape.end());
        std::fill(per_row.end() - std::ssize(row), per_row.end(), 1);
        const Tensor y = call.output(kY, x.shape);
        const Statistic mean(call, kMean, per_row, x.dtype), rstd(call, kInverseDeviation, per_row, x.dtype);

        const size_t width = element_count(row);
        const TensorShape matrix{element_count(per_row), width};
        const bool scales_in_one_pass = is_one_row(scale, row) && is_one_row(bias, row);
        const auto parameter = [&](const Tensor& given) {
            return scales_in_one_pass ? given.as({width}) : TensorND();
        };
        m_workers.lend(call.context(), [&](Operators& operators) {
            operators.norm.param() = param_for(width);
            const auto exec = [&](const auto&... tensors) {
                const Scratch workspace =
                    call.scratch(operators.norm.get_workspace_in_bytes(tensors.layout...));
                operators.norm.exec(tensors..., workspace.get());
            };
            exec(x.as(matrix), parameter(scale), parameter(bias), y.as(matrix), mean.computed(),
                 rstd.computed());
            if (!scales_in_one_pass) scale_and_shift(operators.affine, y, scale, bias);
        });
        mean.finish();
        rstd.finish();
    }

private:
    struct Operators {
        explicit Operators(Handle* handle) : norm(handle), affine(handle) {}

        LayerNorm norm;
        Elemwise affine;
    };

    param::LayerNorm param_for(size_t width) const {
        return {.eps = m_attributes.epsilon, .normalized_size = width};
    }

    size_t first_axis(const Tensor& x) const {
        const int64_t rank = std::ssize(x.shape), axis = m_attributes.axis;
        if (axis < -rank || axis >= rank)
            fail("axis: X of shape ", shape_text(x.shape), " has no axis ", axis);
        return axis < 0 ? axis + rank : axis;
    }

    static void scale_and_shift(Elemwise& affine, const Tensor& y, const Tensor& scale, const Tensor& bias) {
        TensorNDArray sources{aligned_with(y, y), aligned_with(y, scale)};
        if (bias) sources.push_back(aligned_with(y, bias));
        affine.param().mode = bias ? Elemwise::Mode::FUSE_MUL_ADD3 : Elemwise::Mode::MUL;
        affine.exec(sources, sources.front());
    }

    Attributes m_attributes;
    Workers<Operators> m_workers;
};

}  // namespace

std::unique_ptr<Kernel> make_layer_norm_kernel(const Node& node, int threads) {
    return std::make_unique<LayerNormKernel>(node, threads);
}

}  // namespace rondo::ort
