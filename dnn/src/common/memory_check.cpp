#include "common/memory_check.h"

#include <algorithm>
#include <cstdlib>

namespace rondo {

std::string ArgumentName::to_string() const {
    return member == nullptr ? argument : text("{}[{}].{}", argument, index, member);
}

void MemoryCheck::add(ArgumentName name, const void* pointer, const TensorLayout& layout, Access access,
                      size_t alignment) {
    add_range(name, pointer, layout.span(), access, std::max(alignment, layout.dtype.size()));
}

void MemoryCheck::add_replaceable(ArgumentName name, const TensorND& input,
                                  std::initializer_list<const TensorND*> outputs) {
    const auto replaces = [&](const TensorND* output) {
        return output->raw_ptr() == input.raw_ptr() && output->layout.eq_layout(input.layout);
    };
    if (std::ranges::none_of(outputs, replaces)) add(name, input, READ);
}

void MemoryCheck::add_bytes(ArgumentName name, const void* pointer, size_t bytes, Access access,
                            size_t alignment) {
    add_range(name, pointer, {0, static_cast<ptrdiff_t>(bytes)}, access, alignment);
}

void MemoryCheck::add_workspace(Workspace workspace, size_t needed) {
    if (workspace.size < needed)
        fail("workspace: expected at least {} bytes, got {}", needed, workspace.size);
    add_bytes({"workspace"}, workspace.raw_ptr, needed, WRITE);
}

void MemoryCheck::add_range(ArgumentName name, const void* pointer, TensorLayout::Span span, Access access,
                            size_t alignment) {
    if (span.dist_byte() == 0) return;
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (pointer == nullptr)
        fail("{}: expected a pointer to {} bytes, got null", name.to_string(), span.dist_byte());
    if (address % alignment != 0) {
        fail("{}: expected a pointer aligned to {} bytes, got {}", name.to_string(), alignment, pointer);
    }
    if (const char* reason = m_backend.misplacement(pointer)) fail("{}: {}", name.to_string(), reason);
    m_ranges.push_back({name, address + span.low_byte, address + span.high_byte, access});
}

void MemoryCheck::refuse_overlap() {
    std::ranges::sort(m_ranges, {}, &Range::begin);
    const Range* furthest[2] = {};  // by access, among the ranges that start earlier
    for (const Range& range : m_ranges) {
        for (const Range* earlier : furthest) {
            if (earlier == nullptr || earlier->end <= range.begin) continue;
            if (earlier->access == WRITE || range.access == WRITE) {
                fail("{} overlaps {}, and the call writes one of them", range.name.to_string(),
                     earlier->name.to_string());
            }
        }
        const Range*& last = furthest[range.access];
        if (last == nullptr || range.end > last->end) last = &range;
    }
}

bool may_repeat_elements(const TensorLayout& layout) {
    if (layout.is_empty()) return false;
    // Safe if each axis steps over all that the finer axes reach.
    for (size_t axis = 0; axis < layout.ndim; ++axis) {
        if (layout[axis] == 1) continue;
        const size_t step = std::abs(layout.stride[axis]);
        size_t reach = 0;
        for (size_t other = 0; other < layout.ndim; ++other) {
            if (other == axis || layout[other] == 1) continue;
            const size_t finer = std::abs(layout.stride[other]);
            if (finer <= step) reach += finer * (layout[other] - 1);
        }
        if (step <= reach) return true;
    }
    return false;
}

}  // namespace rondo
