#include "common/layer_norm_cases.h"

#include <algorithm>

namespace rondo::test {

NormCase::NormCase(const HostTensor& data, size_t axes, param::LayerNormMode mode)
    : m_row(std::span(data.shape.shape, data.shape.ndim).last(axes)) {
    param = {.normalized_dim = axes, .normalized_size = m_row.total_nr_elems(), .mode = mode};
    arguments["data"] = Argument::of(data);
    LayerNorm::deduce_layout_fwd_impl(data.layout(), param, arguments["dst"].layout, arguments["mean"].layout,
                                      arguments["rstd"].layout);
}

NormCase NormCase::plain(const TensorShape& shape, DType dtype, Random& random) {
    NormCase made(HostTensor::uniform(shape, dtype, 2, random));
    for (const char* name : {"weight", "bias"})
        made.arguments[name] = Argument::of(HostTensor::uniform(made.m_row, dtype, 1, random));
    return made;
}

NormCase NormCase::drawn(const TensorShape& shape, DType dtype, Random& random, size_t axes) {
    NormCase made(HostTensor::uniform(shape, dtype, 2, random), axes,
                  one_in(4, random) ? param::LayerNormMode::RMS : param::LayerNormMode::STANDARD);
    NamedArguments& arguments = made.arguments;
    // A few elements can be so alike that the usual eps leaves their norm ill-conditioned.
    if (made.param.normalized_size < 8) made.param.eps = 0.25F;
    for (const char* name : {"weight", "bias"}) {
        const DType own = one_in(2, random) ? dtype : statistics_dtype(dtype);
        if (!one_in(4, random))
            arguments[name] = Argument::of(HostTensor::uniform(made.m_row, own, 1, random));
    }
    if (one_in(3, random)) {
        arguments["residual"] = Argument::of(HostTensor::uniform(shape, dtype, 1, random));
        if (!one_in(3, random))
            arguments["sum"] = {.layout = {shape, dtype}, .replaces = one_in(2, random) ? "residual" : ""};
    }
    if (one_in(4, random)) arguments["dst"].replaces = "data";
    if (one_in(4, random)) arguments.erase(one_in(2, random) ? "mean" : "rstd");
    const size_t shift = one_in(4, random) ? random() % 8 : 0;
    const bool unlike = one_in(6, random);
    for (auto& [name, argument] : arguments) argument.shift = unlike ? random() % 8 : shift;
    return made;
}

HostTensor NormCase::normalized_input() const {
    Argument sum = arguments.at("data");
    if (arguments.contains("residual"))
        std::ranges::transform(sum.values, arguments.at("residual").values, sum.values.begin(), std::plus{});
    return {sum.layout, sum.layout.dtype, sum.values};
}

NamedArguments NormCase::backward_arguments(const NamedValues& results, Random& random) const {
    const HostTensor data = normalized_input();
    const auto gradient = [&] {
        return Argument::of(HostTensor::uniform(data.shape, data.dtype, 1, random));
    };
    NamedArguments made{{"data", Argument::of(data)}, {"diff", gradient()}, {"ddata", {data.layout()}}};
    for (const char* name : {"mean", "rstd"}) {
        if (results.contains(name))
            made[name] =
                Argument::of({results.at(name).shape, statistics_dtype(data.dtype), results.at(name).values});
    }
    if (arguments.contains("weight")) made["weight"] = arguments.at("weight");
    if (arguments.contains("sum")) made["dsum"] = gradient();
    if (!arguments.at("dst").replaces.empty()) made["ddata"].replaces = "diff";
    for (auto& [name, argument] : made) argument.shift = arguments.at(name == "ddata" ? "dst" : "data").shift;
    for (const std::string name : {"weight", "bias"}) {
        if (arguments.contains(name))
            made["d" + name] = {.layout = arguments.at(name).layout, .shift = arguments.at(name).shift};
    }
    return made;
}

void NormCase::check(LayerChecker& checker, Random& random) const {
    const HostTensor input = normalized_input();
    NormCase summed(input, param.normalized_dim, param.mode);
    for (const char* name : {"weight", "bias"}) {
        if (arguments.contains(name)) summed.arguments[name] = arguments.at(name);
    }
    const NamedValues results = reference_results(forward(), summed.arguments);
    NamedValues expected = results;
    expected["sum"] = input;
    std::erase_if(expected, [&](const auto& entry) { return !arguments.contains(entry.first); });
    checker.check(forward(), arguments, expected, accuracy_bound(input.dtype));

    const NamedArguments gradients = backward_arguments(results, random);
    checker.check(backward(), gradients, reference_results(backward(), gradients),
                  accuracy_bound(input.dtype));
}

}  // namespace rondo::test
