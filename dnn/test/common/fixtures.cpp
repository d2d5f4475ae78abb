#include "common/backend_test.h"

#include <cstdlib>

#ifdef RONDO_WITH_CUDA
#include "harness/graph.h"
#endif

namespace rondo::test {

OwnHandle::OwnHandle(const std::string& backend) {
    if (backend == "naive") {
        handle = Handle::make_naive();
    } else if (backend == "cuda") {
#ifdef RONDO_WITH_CUDA
        stream = make_stream();
#endif
        handle = Handle::make_cuda(stream.get());
    } else {
        const size_t mark = backend.find('_');
        handle = Handle::make_cpu(
            {.threads = 2, .instruction_set = mark == std::string::npos ? "" : backend.substr(mark + 1)});
    }
}

void HandleTest::open(const std::string& backend) {
    if (backend != "cuda") {
        m_handle = OwnHandle(backend).handle;
        return;
    }
    try {
        m_handle = Handle::make_cuda();
    } catch (const Error& error) {
        const char* const required = std::getenv("RONDO_REQUIRE_GPU");
        if (required != nullptr && std::string(required) == "1") FAIL() << error.what();
        GTEST_SKIP() << error.what();
    }
}

::testing::AssertionResult refuses(const std::function<void()>& action,
                                   std::initializer_list<std::string> parts) {
    try {
        action();
    } catch (const Error& error) {
        const std::string message = error.what();
        for (const std::string& part : parts) {
            if (!message.contains(part))
                return ::testing::AssertionFailure() << '"' << message << "\" lacks \"" << part << '"';
        }
        return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "nothing was refused";
}

std::vector<AnyParam> sequence_params(uint32_t hidden, uint32_t layers, bool bidirectional) {
    std::vector<AnyParam> params{param::RNN{.nonlineMode = param::NonlineMode::TANH}, param::GRU{},
                                 param::GRU{.linear_before_reset = false}, param::LSTM{},
                                 param::LayerNormLSTM{}};
    for (AnyParam& any : params) {
        edit(any, [&](auto& param) {
            param.hidden_size = hidden;
            param.num_layers = layers;
            param.bidirectional = bidirectional;
        });
    }
    return params;
}

HostTensor slice(const HostTensor& tensor, size_t axis, size_t first, size_t count) {
    HostTensor part = tensor;
    part.shape[axis] = count;
    part.values.clear();
    const size_t stride = tensor.layout().stride[axis];
    for (size_t index = 0; index < tensor.values.size(); ++index) {
        const size_t position = index / stride % tensor.shape[axis];
        if (position >= first && position < first + count) part.values.push_back(tensor.values[index]);
    }
    return part;
}

}  // namespace rondo::test
