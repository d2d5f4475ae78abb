// ONNX Runtime's API. The provider links no library of it: the runtime hands over a table of functions.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <sstream>

#include "rondo/error.h"

namespace rondo::ort {

/// Not ORT_API_VERSION, so that a provider built with later headers still loads in 1.24.
constexpr uint32_t kApiVersion = 24;
constexpr const char* kProviderName = "RondoExecutionProvider";

std::string text(const auto&... parts) {
    std::ostringstream stream;
    (stream << ... << parts);
    return stream.str();
}

[[noreturn]] void fail(const auto&... parts) { throw Error(text(parts...)); }

/// No exception may cross into the runtime.
OrtStatus* status_of(const auto& work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const Error& refusal) {
        return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, refusal.what());
    } catch (const std::exception& error) {
        return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
    }
}

}  // namespace rondo::ort
