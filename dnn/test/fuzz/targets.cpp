#include "fuzz/targets.h"

#include <algorithm>
#include <cmath>

#include "common/checker.h"
#include "common/draw.h"
#include "common/layer_norm_cases.h"
#include "common/matrix_mul_cases.h"
#include "fuzz/recurrent_call.h"
#include "fuzz/spoiler.h"

namespace rondo::test {
namespace {

constexpr size_t kMostElements = 1 << 16;
constexpr size_t kMostBytes = 64 << 20;

/// Few random bytes get past the header, so half of the inputs are laid over a valid param.
template <class Param>
bool reads_as(std::span<const uint8_t> given, bool overlays) {
    std::vector<std::byte> bytes = overlays ? param::serialize(Param{}) : std::vector<std::byte>{};
    bytes.resize(overlays ? bytes.size() : given.size());
    for (size_t index = 0; index < std::min(given.size(), bytes.size()); ++index)
        bytes[index] ^= std::byte{given[index]};
    std::vector<std::byte> stored;
    if (refuses([&] { stored = param::serialize(param::deserialize<Param>(bytes)); }, {})) return false;
    EXPECT_EQ(param::serialize(param::deserialize<Param>(stored)), stored);
    return true;
}

/// The backends' own queries throw Error for layouts that they refuse. A call too large to run ends there.
bool is_small(Handle& handle, const CallMaker& make, const NamedArguments& arguments) {
    NamedTensors layouts;
    for (const auto& [name, argument] : arguments) layouts[name].layout = argument.layout;
    const LayerCall call = make(handle);
    const size_t workspace = call.workspace_size(layouts);
    if (call.algorithms(layouts).empty()) return false;
    return workspace <= kMostBytes && std::ranges::all_of(layouts, [](const auto& entry) {
               const TensorLayout& layout = entry.second.layout;
               return (layout.ndim == 0 || layout.dtype.valid()) &&
                      layout.total_nr_elems() <= kMostElements && layout.span().dist_byte() <= kMostBytes;
           });
}

/// Repeats each input's values until they fill its new layout, and ends the sharing of memory.
void refill(NamedArguments& arguments, const NamedArguments& whole) {
    for (auto& [name, argument] : arguments) {
        const Argument& before = whole.at(name);
        argument.replaces.clear();
        argument.values.resize(before.values.empty() ? 0 : argument.layout.total_nr_elems());
        for (size_t index = 0; index < argument.values.size(); ++index)
            argument.values[index] = before.values[index % before.values.size()];
    }
}

/// The loosest that any of the call's tensors allows. Each backend may be that far from the truth.
double agreement_bound(const NamedArguments& arguments) {
    double bound = 0;
    for (const auto& [name, argument] : arguments) {
        if (!argument.layout.is_empty() && argument.layout.dtype.category() == DTypeCategory::FLOAT)
            bound = std::max(bound, 2 * accuracy_bound(argument.layout.dtype));
    }
    return bound;
}

bool run_spoiled(Spoiler& spoiler, const CallMaker& make, const NamedArguments& whole,
                 bool well_conditioned) {
    static const auto naive = Handle::make_naive(), cpu = Handle::make_cpu();
    NamedArguments arguments = whole;
    spoiler.spoil_layouts(arguments);
    if (!is_small(*cpu, make, arguments) || !is_small(*naive, make, arguments)) return false;
    refill(arguments, whole);
    NamedValues expected, actual;
    const bool refused = refuses([&] { expected = LayerChecker(*naive).run(make, arguments); }, {});
    EXPECT_EQ(bool{refuses([&] { actual = LayerChecker(*cpu).run(make, arguments); }, {})}, refused);
    if (refused || !well_conditioned || spoiler.changed_param()) return !refused;
    for (const auto& [name, wanted] : expected) {
        if (!std::ranges::all_of(wanted.values, [](double value) { return std::isfinite(value); })) continue;
        EXPECT_LE(error_of(actual[name], wanted), agreement_bound(arguments)) << name;
    }
    return true;
}

bool run_recurrent(Spoiler& spoiler, Random& random) {
    const auto draw = one_in(4, random) ? draw_single_step : draw_sequence;
    Scenario scenario =
        draw(random, {.steps = 4, .batch = 5, .width = 11, .layers = 2}, kFloatTypes[random() % 4], false);
    const NamedArguments arguments = named_arguments(scenario);
    std::visit([&](auto& param) { spoiler.spoil_param(param); }, scenario.param);
    // LayerNormLSTM is chaotic at these widths.
    return run_spoiled(spoiler, recurrent_call(scenario.param, scenario.with_backward), arguments,
                       !std::holds_alternative<param::LayerNormLSTM>(scenario.param));
}

bool run_layer(Spoiler& spoiler, Random& random) {
    const DType dtype = kFloatTypes[random() % 4];
    const auto extent = [&] { return 1 + random() % 11; };
    const TensorShape shape{extent(), extent(), extent()};
    NormCase norm = NormCase::drawn(shape, dtype, random, 1 + random() % 3);
    ProductCase product = ProductCase::drawn(shape[0], shape[1], shape[2], dtype, random, 1);
    switch (spoiler.below(5)) {
        case 0:
            spoiler.spoil_param(norm.param);
            return run_spoiled(spoiler, norm.forward(), norm.arguments, true);
        case 1: {
            const NormCase plain(HostTensor::uniform(shape, dtype, 2, random), norm.param.normalized_dim,
                                 norm.param.mode);
            const NamedArguments gradients =
                norm.backward_arguments(reference_results(norm.forward(), plain.arguments), random);
            spoiler.spoil_param(norm.param);
            return run_spoiled(spoiler, norm.backward(), gradients, true);
        }
        case 2:
            spoiler.spoil_param(product.param);
            return run_spoiled(spoiler, product.call(), product.arguments, true);
        case 3: {
            param::MatrixMul plain{product.param.transposeA, product.param.transposeB};
            spoiler.spoil_param(plain);
            NamedArguments& given = product.arguments;
            return run_spoiled(spoiler, matrix_mul_call(plain),
                               {{"A", given["A"]}, {"B", given["B"]}, {"C", {given["dst"].layout}}}, true);
        }
        default: {
            NamedArguments arguments{{"dst", {{shape, dtype}}}};
            for (size_t source = spoiler.below(4) + 1; source-- > 0;)
                arguments[std::to_string(source)] =
                    Argument::of(HostTensor::uniform(shape, dtype, 2, random));
            return run_spoiled(spoiler, elemwise_call(static_cast<param::ElemwiseMode>(spoiler.below(64))),
                               arguments, true);
        }
    }
}

bool accepted(std::span<const uint8_t> bytes, decltype(run_layer) run) {
    Spoiler spoiler(bytes);
    const size_t high = spoiler.below(256);
    Random random(high << 8 | spoiler.below(256));
    try {
        return run(spoiler, random);
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

bool fuzz_params(std::span<const uint8_t> bytes) {
    constexpr std::array kReaders{reads_as<param::RNN>,       reads_as<param::GRU>,
                                  reads_as<param::LSTM>,      reads_as<param::LayerNormLSTM>,
                                  reads_as<param::RNNCell>,   reads_as<param::GRUCell>,
                                  reads_as<param::LSTMCell>,  reads_as<param::LayerNorm>,
                                  reads_as<param::MatrixMul>, reads_as<param::ResidualMatrixMul>,
                                  reads_as<param::Elemwise>};
    return !bytes.empty() && kReaders[bytes[0] / 2 % kReaders.size()](bytes.subspan(1), bytes[0] % 2 == 0);
}

bool fuzz_recurrent(std::span<const uint8_t> bytes) { return accepted(bytes, run_recurrent); }
bool fuzz_layers(std::span<const uint8_t> bytes) { return accepted(bytes, run_layer); }

}  // namespace rondo::test
