#include "cpu/simd/entries.h"
#include "cpu/simd/math.h"

namespace rondo::cpu::RONDO_SIMD {
namespace {

using elemwise::Mode;

/// The others compare, or call the standard library.
constexpr bool has_vector_form(Mode mode) {
    return mode != Mode::ABS && mode != Mode::EXP && mode != Mode::LOG && mode != Mode::MAX &&
           mode != Mode::MIN && mode != Mode::SWITCH_GT0;
}

template <class Function>
[[gnu::flatten]] void map(const float* const* sources, float* result, int64_t count) {
    const float* from[Function::kArity];
    unrolled<Function::kArity>([&](int source) { from[source] = sources[source]; });
    for_each_vector<kLanes>({0, count}, [&](int64_t at, int64_t valid) {
        Floats x[elemwise::kMostSources] = {};
        unrolled<Function::kArity>([&](int source) { x[source] = load(from[source] + at, valid); });
        store(Function::template of<VectorMath, Floats>(x[0], x[1], x[2], x[3]), result + at, valid);
    });
}

}  // namespace

Map map_for(Mode mode) {
    Map found = nullptr;
    elemwise::with_function(mode, [&]<Mode known>(elemwise::Function<known>) {
        if constexpr (has_vector_form(known)) found = map<elemwise::Function<known>>;
    });
    return found;
}

}  // namespace rondo::cpu::RONDO_SIMD
