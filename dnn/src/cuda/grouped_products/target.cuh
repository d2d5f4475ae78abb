#pragma once

#include "cuda/grouped_products/job.h"
#include "cuda/platform.cuh"

namespace rondo::cuda::grouped {

/// Where one row of sums goes. Both pointers are null for a row that is dropped.
struct TargetRow {
    std::byte* destination;
    const std::byte* addend;

    __device__ __forceinline__ static TargetRow of(const Target& target, int row, bool exists,
                                                   int share = 0) {
        const int step = target.step_rows.quotient(row), within = row - step * target.step_rows.value();
        const auto start = [&](const View& view) {
            const int64_t offset = view.offset(step + share, within, 0);
            return view && exists && within < target.rows ? view.data + offset * (is_wide(view) ? 4 : 2)
                                                          : nullptr;
        };
        return {start(target.destination), start(target.addend)};
    }

    __device__ static bool is_wide(const View& view) { return view.dtype == DTypeEnum::Float32; }

    /// Of any dtype; zero if there is none.
    __device__ __forceinline__ float addend_at(const Target& target, int column) const {
        if (addend == nullptr) return 0;
        if (is_wide(target.addend)) return reinterpret_cast<const float*>(addend)[column];
        return target.addend.dtype == DTypeEnum::Float16
                   ? convert<float>(reinterpret_cast<const __half*>(addend)[column])
                   : convert<float>(reinterpret_cast<const __nv_bfloat16*>(addend)[column]);
    }

    __device__ __forceinline__ void write(const Target& target, int column, float value) const {
        store<Platform>({.data = destination, .dtype = target.destination.dtype}, 0, column, value);
    }
};

}  // namespace rondo::cuda::grouped
