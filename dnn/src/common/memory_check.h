#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/backend.h"
#include "rondo/tensor.h"

namespace rondo {

/// An argument as messages name it: "x", or "weights[2].bias_ih".
struct ArgumentName {
    const char* argument;
    int index = -1;
    const char* member = nullptr;

    std::string to_string() const;
};

/// Checks the memory of one call: each pointer as it is added, then overlap between all of them.
class MemoryCheck {
public:
    enum Access : uint8_t { READ, WRITE };

    explicit MemoryCheck(const Backend& backend) : m_backend(backend) {}

    /// Skips a tensor with no elements. `alignment` defaults to the element's size.
    void add(ArgumentName name, const void* pointer, const TensorLayout& layout, Access access,
             size_t alignment = 0);
    void add(ArgumentName name, const TensorND& tensor, Access access) {
        add(name, tensor.raw_ptr(), tensor.layout, access);
    }
    /// For an input that may be exactly one of the `outputs`, which the caller adds.
    void add_replaceable(ArgumentName name, const TensorND& input,
                         std::initializer_list<const TensorND*> outputs);
    void add_bytes(ArgumentName name, const void* pointer, size_t bytes, Access access, size_t alignment = 1);
    void add_workspace(Workspace workspace, size_t needed);
    /// Refuses a written range that meets any other. Interleaved views count as meeting.
    void refuse_overlap();

private:
    struct Range {
        ArgumentName name;
        uintptr_t begin, end;
        Access access;
    };

    void add_range(ArgumentName name, const void* pointer, TensorLayout::Span span, Access access,
                   size_t alignment);

    const Backend& m_backend;
    std::vector<Range> m_ranges;
};

/// Whether two indices of the layout might address one element.
bool may_repeat_elements(const TensorLayout& layout);

}  // namespace rondo
