// Drawn operators, options, sizes and placements, against the reference.
#include "common/checker.h"
#include "common/draw.h"

namespace rondo::test {
namespace {

void check_every_format(Handle& handle, int count, DrawLimits limits, decltype(draw_sequence) draw) {
    std::vector<NumberFormat> formats = kFastFormats;
    formats.push_back({dtype::Float64()});
    Checker checker(handle);
    check_draws(checker, count, limits, 0, formats, draw);
}

TEST_P(EveryBackend, DrawnSequencesMatchTheReference) {
    check_every_format(*m_handle, 500, {.steps = 9, .batch = 11, .width = 40, .layers = 3}, draw_sequence);
}

TEST_P(EveryBackend, DrawnSingleStepsMatchTheReference) {
    check_every_format(*m_handle, 200, {.steps = 1, .batch = 20, .width = 70, .layers = 1}, draw_single_step);
}

}  // namespace
}  // namespace rondo::test
