#pragma once

#include <Eigen/Core>

#include "common/cells/activation.h"

namespace rondo::naive {

/// Runs the shared kernels as plain loops. See common/device/pointwise_primitives.h.
struct Platform {
    using Half = Eigen::half;
    using BFloat16 = Eigen::bfloat16;
    template <class Storage>
    using Math = ExactMath;

    struct LoneTeam {
        static void for_each(int64_t count, const auto& action) {
            for (int64_t index = 0; index < count; ++index) action(index);
        }
        static void sum(auto& /*values*/) {}
    };

    static void for_each(int64_t rows, int64_t columns, const auto& kernel) {
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t column = 0; column < columns; ++column) kernel(row, column);
        }
    }

    static void for_each_row(int64_t rows, int64_t /*columns*/, const auto& kernel) {
        for (int64_t row = 0; row < rows; ++row) kernel(row, LoneTeam{});
    }

    /// exec has already refused such lengths on the host.
    static int32_t* length_fault() { return nullptr; }
};

}  // namespace rondo::naive
