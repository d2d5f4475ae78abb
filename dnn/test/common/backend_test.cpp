#include "common/backend_test.h"

#include <cstdlib>

namespace rondo::test {

void HandleTest::open(const std::string& backend) {
    try {
        m_handle = backend == "cuda" ? Handle::make_cuda() : Handle::make_naive();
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
            if (message.find(part) == std::string::npos)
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
