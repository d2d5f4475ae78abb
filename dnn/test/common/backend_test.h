#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "harness/scenario.h"

namespace rondo::test {

using namespace harness;
using namespace recurrent;

/// A backend by name, which on a GPU has a stream of its own. "cpu" has the best instruction set, and
/// "cpu_avx2" the one that it names.
struct OwnHandle {
    explicit OwnHandle(const std::string& backend);

    std::shared_ptr<CUstream_st> stream;
    std::unique_ptr<Handle> handle;
};

/// Skips where the backend is missing, or fails there under RONDO_REQUIRE_GPU=1.
class HandleTest : public ::testing::Test {
protected:
    void open(const std::string& backend);

    std::unique_ptr<Handle> m_handle;
    Random m_random{20270102};
};

class Naive : public HandleTest {
    void SetUp() override { open("naive"); }
};

class Cpu : public HandleTest {
    void SetUp() override { open("cpu"); }
};

class Cuda : public HandleTest {
    void SetUp() override { open("cuda"); }
};

/// The suite that every backend runs. Each instantiates it with its name.
class EveryBackend : public HandleTest, public ::testing::WithParamInterface<std::string> {
    void SetUp() override { open(GetParam()); }
};

/// Passes if `action` throws an Error whose message holds each of `parts`.
::testing::AssertionResult refuses(const std::function<void()>& action,
                                   std::initializer_list<std::string> parts);

/// Calls `change` with the param, whatever its type, if that is a sequence operator's.
void edit(AnyParam& any, auto change) {
    std::visit(
        [&](auto& param) {
            if constexpr (requires { param.fwd_mode; }) change(param);
        },
        any);
}

/// One param of each sequence operator and cell form.
std::vector<AnyParam> sequence_params(uint32_t hidden, uint32_t layers = 1, bool bidirectional = false);

inline AnyParam inferring(AnyParam any) {
    edit(any, [](auto& param) { param.fwd_mode = param::FwdMode::INFERENCE; });
    return any;
}

/// Indices [first, first + count) of one axis.
HostTensor slice(const HostTensor& tensor, size_t axis, size_t first, size_t count);

}  // namespace rondo::test
