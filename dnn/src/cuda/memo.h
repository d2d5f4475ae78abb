#pragma once

#include <map>

namespace rondo::cuda {

/// The results of a search that takes longer than a launch.
template <class Key, class Result>
class Memo {
public:
    /// Calls `search()` unless the key is known. The reference lasts until the next call.
    Result& find(const Key& key, const auto& search) {
        if (const auto known = m_results.find(key); known != m_results.end()) return known->second;
        if (m_results.size() == kMostResults) m_results.clear();
        return m_results.emplace(key, search()).first->second;
    }

private:
    /// Bounds the memory of a handle that sees ever new shapes.
    static constexpr size_t kMostResults = 2048;

    std::map<Key, Result> m_results;
};

}  // namespace rondo::cuda
