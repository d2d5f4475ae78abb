#pragma once

#include <cmath>
#include <initializer_list>

namespace rondo::cuda {

/// The time under several limits. Those that are close to each other also get in each other's way, the more
/// so the lower the power.
template <int power>
double soft_maximum(std::initializer_list<double> limits) {
    double sum = 0;
    for (const double limit : limits) {
        double term = 1;
        for (int factor = 0; factor < power; ++factor) term *= limit;
        sum += term;
    }
    return std::pow(sum, 1.0 / power);
}

}  // namespace rondo::cuda
