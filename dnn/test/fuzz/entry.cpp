// libFuzzer's entry point, built once for each RONDO_FUZZ_TARGET.
#include <gtest/gtest.h>

#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
    GTEST_FLAG_SET(break_on_failure, true);
    rondo::test::RONDO_FUZZ_TARGET({data, size});
    return 0;
}
