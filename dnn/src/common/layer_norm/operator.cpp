#include <cmath>

#include "common/layer/dispatch.h"
#include "common/layer/expect.h"
#include "common/layer_norm/problem.h"
#include "rondo/oprs/layer_norm.h"

namespace rondo {
namespace layer_norm {
namespace {

/// The layouts that data and the param imply.
struct Layouts {
    TensorLayout data, parameter, mean, rstd;
    param::LayerNorm param;

    Layouts(const TensorLayout& given, const param::LayerNorm& settings)
        : data(given, given.dtype), param(settings) {
        expect_floats("data", given);
        expect_dense("data", given, data);
        expect_known("mode", param.mode, param::LayerNormMode::RMS);
        if (!(param.eps >= 0) || std::isinf(param.eps))
            fail("eps: expected a finite number from 0 up, got {}", param.eps);
        if (param.normalized_dim == 0 || param.normalized_dim > data.ndim)
            fail("normalized_dim: expected 1 to data's {} axes, got {}", data.ndim, param.normalized_dim);
        const std::span<const size_t> axes(data.shape, data.ndim);
        const size_t leading = data.ndim - param.normalized_dim;
        parameter = {TensorShape(axes.subspan(leading)), data.dtype};
        if (parameter.is_empty())
            fail("data: expected at least one element to a row, got {}", given.to_string());
        if (param.normalized_size != parameter.total_nr_elems()) {
            fail("normalized_size: expected {}, the product of data's last {} extents, got {}",
                 parameter.total_nr_elems(), param.normalized_dim, param.normalized_size);
        }
        rstd = {leading == 0 ? TensorShape{1} : TensorShape(axes.first(leading)), real_dtype(data.dtype)};
        if (!rms()) mean = rstd;
    }

    bool rms() const { return param.mode == param::LayerNormMode::RMS; }

    /// Checks a weight, a bias or the gradient of one, which may be absent.
    void expect_parameter(const char* name, const TensorLayout& given) const {
        if (!param.affine) expect_absent(name, given, "affine is false");
        if (given.ndim != 0) expect_dense(name, given, parameter, rstd.dtype);
    }

    void expect_mean(const TensorLayout& given) const {
        rms() ? expect_absent("mean", given, "the mode is RMS") : expect_dense("mean", given, mean);
    }

    Problem problem(bool has_addend, bool wants_column_sums) const {
        return {data.dtype,
                static_cast<int64_t>(rstd.total_nr_elems()),
                static_cast<int64_t>(param.normalized_size),
                param.eps,
                rms(),
                has_addend,
                wants_column_sums};
    }
};

struct ForwardCall {
    static constexpr const char* kName = "LayerNorm";
    static constexpr auto kTable = &Backend::Tables::layer_norm;

    param::LayerNorm param;
    TensorND data, weight, bias, dst, mean, rstd;
    LayerNormExtras extras;

    Problem describe() const {
        const Layouts expected(data.layout, param);
        expected.expect_parameter("weight", weight.layout);
        expected.expect_parameter("bias", bias.layout);
        expect_dense("dst", dst.layout, expected.data);
        if (present(mean)) expected.expect_mean(mean.layout);
        if (present(rstd)) expect_dense("rstd", rstd.layout, expected.rstd);
        if (present(extras.residual)) {
            expect_dense("residual", extras.residual.layout, expected.data);
        } else {
            expect_absent("sum", extras.sum.layout, "there is no residual");
        }
        if (present(extras.sum)) expect_dense("sum", extras.sum.layout, expected.data);
        return expected.problem(present(extras.residual), false);
    }

    void check_memory(MemoryCheck& check) const {
        check.add_replaceable({"data"}, data, {&dst, &extras.sum});
        check.add_replaceable({"residual"}, extras.residual, {&dst, &extras.sum});
        check.add({"weight"}, weight, MemoryCheck::READ);
        check.add({"bias"}, bias, MemoryCheck::READ);
        check.add({"dst"}, dst, MemoryCheck::WRITE);
        check.add({"sum"}, extras.sum, MemoryCheck::WRITE);
        check.add({"mean"}, mean, MemoryCheck::WRITE);
        check.add({"rstd"}, rstd, MemoryCheck::WRITE);
    }

    ForwardTensors tensors() const {
        const auto rows = [&](const TensorND& tensor) { return matrix_view(tensor, param.normalized_size); };
        return {rows(data), rows(extras.residual), rows(weight),         rows(bias),
                rows(dst),  rows(extras.sum),      matrix_view(mean, 1), matrix_view(rstd, 1)};
    }
};

struct BackwardCall {
    static constexpr const char* kName = "LayerNormBackward";
    static constexpr auto kTable = &Backend::Tables::layer_norm_backward;

    param::LayerNorm param;
    TensorND diff, data, weight, mean, rstd, ddata = {}, dweight = {}, dbias = {};
    LayerNormBackwardExtras extras = {};

    Problem describe() const {
        const Layouts expected(data.layout, param);
        expect_dense("diff", diff.layout, expected.data);
        expected.expect_parameter("weight", weight.layout);
        expected.expect_mean(mean.layout);
        expect_dense("rstd", rstd.layout, expected.rstd);
        if (present(ddata)) {
            expect_dense("ddata", ddata.layout, expected.data);
        } else {
            expect_absent("dsum", extras.dsum.layout, "ddata is absent");
        }
        if (present(extras.dsum)) expect_dense("dsum", extras.dsum.layout, expected.data);
        expected.expect_parameter("dweight", dweight.layout);
        expected.expect_parameter("dbias", dbias.layout);
        return expected.problem(present(extras.dsum), present(dweight) || present(dbias));
    }

    void check_memory(MemoryCheck& check) const {
        check.add_replaceable({"diff"}, diff, {&ddata});
        check.add_replaceable({"dsum"}, extras.dsum, {&ddata});
        check.add({"data"}, data, MemoryCheck::READ);
        check.add({"weight"}, weight, MemoryCheck::READ);
        check.add({"mean"}, mean, MemoryCheck::READ);
        check.add({"rstd"}, rstd, MemoryCheck::READ);
        check.add({"ddata"}, ddata, MemoryCheck::WRITE);
        check.add({"dweight"}, dweight, MemoryCheck::WRITE);
        check.add({"dbias"}, dbias, MemoryCheck::WRITE);
    }

    BackwardTensors tensors() const {
        const auto rows = [&](const TensorND& tensor) { return matrix_view(tensor, param.normalized_size); };
        return {rows(diff),        rows(data),  rows(weight),  matrix_view(mean, 1), matrix_view(rstd, 1),
                rows(extras.dsum), rows(ddata), rows(dweight), rows(dbias)};
    }

    /// A sum over no rows is zero.
    void run_empty(Primitives& primitives) const {
        const BackwardTensors views = tensors();
        for (const View& gradient : {views.dweight, views.dbias}) {
            const Transfer zeros{gradient, {.columns = static_cast<int64_t>(param.normalized_size)}};
            if (gradient) primitives.transfer({&zeros, 1});
        }
    }
};

}  // namespace
}  // namespace layer_norm

using layer_norm::BackwardCall;
using layer_norm::ForwardCall;

void LayerNormForward::deduce_layout_fwd_impl(const TensorLayout& data, const Param& param, TensorLayout& dst,
                                              TensorLayout& mean, TensorLayout& rstd) {
    const auto deduced = as_operator<ForwardCall>([&] { return layer_norm::Layouts(data, param); });
    dst = deduced.data;
    mean = deduced.mean;
    rstd = deduced.rstd;
}

void LayerNormForward::deduce_layout(const TensorLayout& data, const TensorLayout& weight,
                                     const TensorLayout& bias, TensorLayout& dst, TensorLayout& mean,
                                     TensorLayout& rstd) const {
    const ForwardCall call{param(), unplaced(data), unplaced(weight), unplaced(bias), unplaced(data), {}, {},
                           {}};
    as_operator<ForwardCall>([&] { call.describe(); });
    deduce_layout_fwd_impl(data, param(), dst, mean, rstd);
}

size_t LayerNormForward::get_workspace_in_bytes(const TensorLayout& data, const TensorLayout& weight,
                                                const TensorLayout& bias, const TensorLayout& dst,
                                                const TensorLayout& mean, const TensorLayout& rstd,
                                                const LayerNormExtras& extras) {
    return Dispatch<ForwardCall>::workspace_size(
        *this, unplaced_call<ForwardCall>(param(), extras, data, weight, bias, dst, mean, rstd));
}

std::vector<AlgorithmInfo> LayerNormForward::get_all_algorithms_info(
    const TensorLayout& data, const TensorLayout& weight, const TensorLayout& bias, const TensorLayout& dst,
    const TensorLayout& mean, const TensorLayout& rstd, const LayerNormExtras& extras) const {
    return Dispatch<ForwardCall>::algorithms(
        *this, unplaced_call<ForwardCall>(param(), extras, data, weight, bias, dst, mean, rstd));
}

void LayerNormForward::exec(const TensorND& data, const TensorND& weight, const TensorND& bias,
                            const TensorND& dst, const TensorND& mean, const TensorND& rstd,
                            Workspace workspace, const LayerNormExtras& extras) {
    Dispatch<ForwardCall>::run(*this, {param(), data, weight, bias, dst, mean, rstd, extras}, workspace);
}

void LayerNormBackward::deduce_layout(const TensorLayout& diff, const TensorLayout& data,
                                      const TensorLayout& weight, const TensorLayout& mean,
                                      const TensorLayout& rstd, TensorLayout& ddata, TensorLayout& dweight,
                                      TensorLayout& dbias) const {
    const BackwardCall call{param(),          unplaced(diff), unplaced(data),
                            unplaced(weight), unplaced(mean), unplaced(rstd)};
    as_operator<BackwardCall>([&] { call.describe(); });
    layer_norm::Layouts deduced(data, param());
    if (weight.ndim != 0) deduced.parameter.dtype = weight.dtype;
    ddata = deduced.data;
    dweight = dbias = param().affine ? deduced.parameter : TensorLayout{};
}

size_t LayerNormBackward::get_workspace_in_bytes(const TensorLayout& diff, const TensorLayout& data,
                                                 const TensorLayout& weight, const TensorLayout& mean,
                                                 const TensorLayout& rstd, const TensorLayout& ddata,
                                                 const TensorLayout& dweight, const TensorLayout& dbias,
                                                 const LayerNormBackwardExtras& extras) {
    return Dispatch<BackwardCall>::workspace_size(
        *this,
        unplaced_call<BackwardCall>(param(), extras, diff, data, weight, mean, rstd, ddata, dweight, dbias));
}

std::vector<AlgorithmInfo> LayerNormBackward::get_all_algorithms_info(
    const TensorLayout& diff, const TensorLayout& data, const TensorLayout& weight, const TensorLayout& mean,
    const TensorLayout& rstd, const TensorLayout& ddata, const TensorLayout& dweight,
    const TensorLayout& dbias, const LayerNormBackwardExtras& extras) const {
    return Dispatch<BackwardCall>::algorithms(
        *this,
        unplaced_call<BackwardCall>(param(), extras, diff, data, weight, mean, rstd, ddata, dweight, dbias));
}

void LayerNormBackward::exec(const TensorND& diff, const TensorND& data, const TensorND& weight,
                             const TensorND& mean, const TensorND& rstd, const TensorND& ddata,
                             const TensorND& dweight, const TensorND& dbias, Workspace workspace,
                             const LayerNormBackwardExtras& extras) {
    Dispatch<BackwardCall>::run(
        *this, {param(), diff, data, weight, mean, rstd, ddata, dweight, dbias, extras}, workspace);
}

}  // namespace rondo
