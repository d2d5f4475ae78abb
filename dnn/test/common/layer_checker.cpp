#include "common/layer_checker.h"

#include "common/checker.h"

namespace rondo::test {
namespace {

/// `arrange(tensors, use)` calls use(extras, tensors in the operator's order...).
template <class Operator>
CallMaker call_of(const typename Operator::Param& param, auto arrange) {
    return [=](Handle& handle) {
        const std::shared_ptr<Operator> op = handle.create_operator<Operator>();
        op->param() = param;
        LayerCall call{op, {}, {}, {}};
        call.algorithms = [=](NamedTensors tensors) {
            return arrange(tensors, [&](const auto& extras, const auto&... tensor) {
                return std::apply(
                    [&](const auto&... extra) {
                        return op->get_all_algorithms_info(tensor.layout..., extra...);
                    },
                    extras);
            });
        };
        call.workspace_size = [=](NamedTensors tensors) {
            return arrange(tensors, [&](const auto& extras, const auto&... tensor) {
                return std::apply(
                    [&](const auto&... extra) {
                        return op->get_workspace_in_bytes(tensor.layout..., extra...);
                    },
                    extras);
            });
        };
        call.exec = [=](NamedTensors tensors, Workspace workspace) {
            arrange(tensors, [&](const auto& extras, const auto&... tensor) {
                std::apply([&](const auto&... extra) { op->exec(tensor..., workspace, extra...); }, extras);
            });
        };
        return call;
    };
}

TensorNDArray sources_of(const NamedTensors& tensors) {
    TensorNDArray sources;
    for (const auto& [name, tensor] : tensors) {
        if (name != "dst") sources.push_back(tensor);
    }
    return sources;
}

bool is_output(const Argument& argument) { return argument.values.empty() && argument.layout.ndim != 0; }

std::string describe(const NamedArguments& arguments) {
    std::string text;
    for (const auto& [name, argument] : arguments)
        text += name + ": " + argument.layout.to_string() + " + " + std::to_string(argument.shift) + " " +
                argument.replaces + "\n";
    return text;
}

}  // namespace

CallMaker layer_norm_call(const param::LayerNorm& param) {
    return call_of<LayerNorm>(param, [](NamedTensors& t, auto use) {
        return use(std::tuple(LayerNormExtras{t["residual"], t["sum"]}), t["data"], t["weight"], t["bias"],
                   t["dst"], t["mean"], t["rstd"]);
    });
}

CallMaker layer_norm_backward_call(const param::LayerNorm& param) {
    return call_of<LayerNormBackward>(param, [](NamedTensors& t, auto use) {
        return use(std::tuple(LayerNormBackwardExtras{t["dsum"]}), t["diff"], t["data"], t["weight"],
                   t["mean"], t["rstd"], t["ddata"], t["dweight"], t["dbias"]);
    });
}

CallMaker matrix_mul_call(const param::MatrixMul& param) {
    return call_of<MatrixMul>(
        param, [](NamedTensors& t, auto use) { return use(std::tuple(), t["A"], t["B"], t["dst"]); });
}

CallMaker residual_matrix_mul_call(const param::ResidualMatrixMul& param) {
    return call_of<ResidualMatrixMul>(param, [](NamedTensors& t, auto use) {
        return use(std::tuple(ResidualMatrixMulExtras{t["alpha"], t["beta"]}), t["A"], t["B"], t["bias"],
                   t["residual1"], t["residual2"], t["dst"], t["pre_activation"]);
    });
}

CallMaker elemwise_call(param::ElemwiseMode mode) {
    return [=](Handle& handle) {
        const std::shared_ptr<Elemwise> op = handle.create_operator<Elemwise>();
        op->param().mode = mode;
        const auto algorithms = [=](NamedTensors tensors) {
            TensorLayoutArray layouts;
            for (const TensorND& source : sources_of(tensors)) layouts.push_back(source.layout);
            return op->get_all_algorithms_info(layouts, tensors["dst"].layout);
        };
        return LayerCall{
            op, algorithms, [](const NamedTensors&) { return 0; },
            [=](NamedTensors tensors, Workspace) { op->exec(sources_of(tensors), tensors["dst"]); }};
    };
}

PlacedArguments::PlacedArguments(const Handle& handle, const NamedArguments& arguments) {
    for (const auto& [name, argument] : arguments) {
        if (!argument.replaces.empty()) continue;
        tensors[name] = std::make_shared<Tensor>(handle, argument.layout, argument.shift);
        if (!argument.values.empty()) tensors[name]->write(argument.values);
    }
    for (const auto& [name, argument] : arguments) {
        if (!argument.replaces.empty()) tensors[name] = tensors.at(argument.replaces);
        views[name] = {tensors[name]->view().raw_ptr(), argument.layout};
    }
}

NamedValues LayerChecker::run(const CallMaker& make, const NamedArguments& arguments,
                              const ExecutionPolicy& policy) {
    const PlacedArguments placed(m_handle, arguments);
    std::map<const Tensor*, std::vector<std::byte>> unchanging;
    for (const auto& [name, tensor] : placed.tensors) unchanging[tensor.get()] = tensor->bytes();

    const LayerCall call = make(m_handle);
    call.op->execution_policy() = policy;
    const Tensor workspace = make_bytes(m_handle, call.workspace_size(placed.views), 3);
    call.exec(placed.views, workspace.workspace());
    m_handle.synchronize();
    ++m_runs[call.op->last_algorithm()];

    NamedValues results;
    for (const auto& [name, tensor] : placed.tensors) {
        if (!is_output(arguments.at(name))) continue;
        EXPECT_TRUE(tensor->guards_intact()) << name;
        results[name] = tensor->read();
        unchanging.erase(tensor.get());
    }
    EXPECT_TRUE(workspace.guards_intact());
    for (const auto& [tensor, before] : unchanging)
        EXPECT_TRUE(tensor->bytes() == before) << "an input changed";
    return results;
}

void LayerChecker::inspect(const CallMaker& make, const NamedArguments& arguments,
                           const std::function<void(const NamedValues&)>& inspect) {
    SCOPED_TRACE(describe(arguments));
    NamedTensors layouts;
    for (const auto& [name, argument] : arguments) layouts[name].layout = argument.layout;
    int accepted = 0;
    for (const AlgorithmInfo& info : make(m_handle).algorithms(layouts)) {
        if (!info.usable()) continue;
        SCOPED_TRACE(info.name);
        inspect(run(make, arguments, {info.name}));
        ++accepted;
    }
    EXPECT_GT(accepted, 0) << "no algorithm accepted it";
}

void LayerChecker::check(const CallMaker& make, const NamedArguments& arguments, const NamedValues& expected,
                         double bound) {
    inspect(make, arguments, [&](const NamedValues& results) {
        for (const auto& [name, wanted] : expected)
            EXPECT_LE(error_of(results.at(name), wanted), bound) << name;
    });
}

::testing::AssertionResult LayerChecker::refuses(const CallMaker& make, const NamedArguments& arguments,
                                                 std::initializer_list<std::string> parts) {
    constexpr size_t kAmpleWorkspace = 1 << 20;
    const PlacedArguments placed(m_handle, arguments);
    std::map<std::string, std::vector<std::byte>> before;
    for (const auto& [name, tensor] : placed.tensors) before[name] = tensor->bytes();
    const Tensor workspace = make_bytes(m_handle, kAmpleWorkspace);
    auto result = test::refuses([&] { make(m_handle).exec(placed.views, workspace.workspace()); }, parts);
    m_handle.synchronize();
    for (const auto& [name, tensor] : placed.tensors) {
        if (tensor->bytes() != before[name]) return ::testing::AssertionFailure() << name << " was written";
    }
    return result;
}

NamedValues reference_results(const CallMaker& make, const NamedArguments& arguments) {
    NamedArguments wide;
    for (const auto& [name, argument] : arguments)
        wide[name] = {{argument.layout, dtype::Float64()}, argument.values};
    const auto naive = Handle::make_naive();
    return LayerChecker(*naive).run(make, wide);
}

}  // namespace rondo::test
