#include "fuzz/spoiler.h"

#include <algorithm>

namespace rondo::test {

size_t Spoiler::below(size_t count) {
    if (m_bytes.empty()) return 0;
    const size_t choice = m_bytes.front() % count;
    m_bytes = m_bytes.subspan(1);
    return choice;
}

size_t Spoiler::near_or_extreme(size_t usual) {
    switch (below(5)) {
        case 0: return below(12);
        case 1: return usual + below(9) - 4;
        case 2: return usual * below(4);
        case 3: return 0 - usual;
        default: return (size_t{1} << below(64)) + below(3) - 1;
    }
}

void Spoiler::spoil(TensorLayout& layout) {
    const size_t axis = below(TensorShape::MAX_NDIM);
    const size_t used_axis = layout.ndim == 0 ? 0 : axis % layout.ndim;
    switch (below(6)) {
        case 0:
            layout.stride[used_axis] = static_cast<ptrdiff_t>(near_or_extreme(layout.stride[used_axis]));
            break;
        case 1: layout[used_axis] = near_or_extreme(layout[used_axis]); break;
        case 2: std::swap(layout.stride[0], layout.stride[used_axis]); break;
        case 3: layout.ndim = below(TensorShape::MAX_NDIM + 3); break;
        case 4: layout.dtype = kFloatTypes[below(4)]; break;
        default: layout.dtype = DType(static_cast<DTypeEnum>(below(70)));
    }
}

void Spoiler::spoil_layouts(NamedArguments& arguments) {
    for (size_t edits = below(5); edits > 0; --edits) {
        Argument& argument = std::next(arguments.begin(), static_cast<int>(below(arguments.size())))->second;
        spoil(argument.layout);
    }
    // The same change to every tensor keeps them agreeing, which gets it past the first checks.
    if (below(4) != 1) return;
    const size_t old_extent = below(12), new_extent = near_or_extreme(old_extent);
    for (auto& [name, argument] : arguments) {
        std::ranges::replace(argument.layout.shape, old_extent, new_extent);
        if (argument.layout.ndim <= TensorShape::MAX_NDIM) argument.layout.init_contiguous_stride();
    }
}

}  // namespace rondo::test
