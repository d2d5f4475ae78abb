#pragma once

#include "common/layer_checker.h"

namespace rondo::test {

/// Damages a valid call as a string of bytes directs. Past their end, every choice is 0.
class Spoiler {
public:
    explicit Spoiler(std::span<const uint8_t> bytes) : m_bytes(bytes) {}

    size_t below(size_t count);

    /// Through its stored form, so that every field keeps a valid representation. May throw Error.
    template <class Param>
    void spoil_param(Param& param) {
        if (below(3) != 1) return;
        std::vector<std::byte> stored = param::serialize(param);
        for (size_t edits = 1 + below(3); edits > 0; --edits)
            stored[below(stored.size())] = static_cast<std::byte>(below(256));
        param = param::deserialize<Param>(stored);
        m_changed_param = true;
    }
    /// Changes layouts only, so an input's values may no longer fit it.
    void spoil_layouts(NamedArguments& arguments);

    bool changed_param() const { return m_changed_param; }

private:
    size_t near_or_extreme(size_t usual);
    void spoil(TensorLayout& layout);

    std::span<const uint8_t> m_bytes;
    bool m_changed_param = false;
};

}  // namespace rondo::test
