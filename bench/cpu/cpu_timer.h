#pragma once

#include <functional>
#include <vector>

namespace rondo::bench {

/// The least microseconds that each call took. They take turns, so that a noisy spell falls on all, and
/// each turn starts when the threads of the one before have stopped spinning.
std::vector<double> best_times(const std::vector<std::function<void()>>& calls);

}  // namespace rondo::bench
