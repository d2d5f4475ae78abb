// The part of DLPack 1.3's C exchange table that nanobind's DLPack types lack.
#pragma once

#include <nanobind/ndarray.h>

namespace rondo::python {

/// Each function returns 0, or else has set a Python exception.
struct DLPackExchange {
    static constexpr const char* kCapsuleName = "dlpack_exchange_api";

    uint32_t major_version;
    uint32_t minor_version;
    const DLPackExchange* older;
    /// They pass ownership, and Rondo only borrows.
    void* owning_functions[3];
    int (*describe)(void* tensor, nanobind::dlpack::dltensor* description);
    int (*current_stream)(int32_t device_type, int32_t device_id, void** stream);
};

}  // namespace rondo::python
