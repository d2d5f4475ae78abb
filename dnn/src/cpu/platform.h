#pragma once

#include <Eigen/Core>

#include "common/cells/activation.h"
#include "common/device/pointwise_primitives.h"
#include "cpu/context.h"

namespace rondo::cpu {

/// Runs the shared scalar kernels on the handle's threads. See common/device/pointwise_primitives.h.
struct Platform {
    using Half = Eigen::half;
    using BFloat16 = Eigen::bfloat16;
    template <class Storage>
    using Math = ExactMath;

    /// Roughly the microseconds that a scalar kernel takes for one element.
    static constexpr double kElementCost = 0.02;

    struct SingleThread {
        static void for_each(int64_t count, const auto& action) {
            for (int64_t index = 0; index < count; ++index) action(index);
        }
        static void sum(auto& /*values*/) {}
    };

    void for_each(int64_t rows, int64_t columns, const auto& kernel) const {
        const int64_t elements = rows * columns;
        context->threads.share(elements, kElementCost * static_cast<double>(elements), [&](Range part) {
            for (int64_t row = part.begin / columns; row * columns < part.end; ++row) {
                const int64_t end = std::min(part.end - row * columns, columns);
                for (int64_t column = std::max<int64_t>(part.begin - row * columns, 0); column < end;
                     ++column)
                    kernel(row, column);
            }
        });
    }

    void for_each_row(int64_t rows, int64_t columns, const auto& kernel) const {
        context->threads.share(rows, kElementCost * static_cast<double>(rows * columns), [&](Range part) {
            for (int64_t row = part.begin; row < part.end; ++row) kernel(row, SingleThread{});
        });
    }

    // These two move whole rows in vectors.
    void for_each(int64_t rows, int64_t packs, const TransferPacks<Platform, float>& batch) const;
    void for_each(int64_t rows, int64_t packs, const FoldPacks<Platform, float>& job) const;

    /// exec has already refused such lengths.
    static int32_t* length_fault() { return nullptr; }

    Context* context;
};

}  // namespace rondo::cpu
