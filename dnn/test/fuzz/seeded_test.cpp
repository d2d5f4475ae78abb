// The fuzzers' targets on a few seeded inputs.
#include "common/backend_test.h"
#include "fuzz/targets.h"

namespace rondo::test {
namespace {

void expect_both_outcomes(decltype(fuzz_layers) target, size_t size, size_t edits) {
    constexpr int kInputs = 2000;
    Random random(1);
    int accepted = 0;
    for (int input = 0; input < kInputs; ++input) {
        SCOPED_TRACE("input " + std::to_string(input));
        std::vector<uint8_t> edited(size);
        for (size_t edit = 0; edit < edits; ++edit)
            edited[random() % edited.size()] = static_cast<uint8_t>(random());
        accepted += target(edited) ? 1 : 0;
    }
    EXPECT_GT(accepted, kInputs / 20);
    EXPECT_LT(accepted, kInputs - kInputs / 20);
}

TEST(Fuzz, DamagedParamsAreReadOrRefused) { expect_both_outcomes(fuzz_params, 200, 2); }

TEST(Fuzz, DamagedRecurrentCallsRunOrAreRefused) { expect_both_outcomes(fuzz_recurrent, 24, 48); }
TEST(Fuzz, DamagedLayerCallsRunOrAreRefused) { expect_both_outcomes(fuzz_layers, 24, 48); }

}  // namespace
}  // namespace rondo::test
