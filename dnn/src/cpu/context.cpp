#include "cpu/context.h"

#include <unistd.h>

#include "cpu/instruction_sets.h"
#include "cpu/platform.h"

namespace rondo::cpu {
namespace {

int64_t level_2_bytes() {
    constexpr int64_t kUsual = int64_t{1} << 20;
    static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return reported > 0 ? reported : kUsual;
}

bool suits_vectors(const Copy& job) {
    const auto narrow = [](const View& view) { return !view || view.dtype != DTypeEnum::Float64; };
    const bool dense = !job.source || job.source.column_stride == 1;
    return narrow(job.destination) && narrow(job.source) && narrow(job.addend) &&
           job.destination.column_stride == 1 &&
           (job.addend ? dense && job.addend.column_stride == 1 : dense || job.source.row_stride == 1);
}

void copy_scalars(const Copy& job, const auto& read, const auto& write) {
    for (int64_t row = 0; row < job.rows; ++row) {
        for (int64_t column = 0; column < job.columns; ++column) write(row, column, read(row, column));
        for (int64_t column = job.columns; column < job.width; ++column) write(row, column, 0.0);
    }
}

}  // namespace

Context::Context(const CpuOptions& options)
    : kernels(kernels_for(options.instruction_set)), threads(options), cache_bytes(level_2_bytes()) {}

void Context::copy(const Copy& job) const {
    if (!job.destination) return;
    if (suits_vectors(job)) return kernels.copy(job);
    if (job.destination.dtype == DTypeEnum::Float64 && job.source && job.source.dtype == DTypeEnum::Float64 &&
        !job.addend) {
        return copy_scalars(
            job, [&](int64_t row, int64_t column) { return job.source.at<double>(0, row, column); },
            [&](int64_t row, int64_t column, double value) {
                job.destination.at<double>(0, row, column) = value;
            });
    }
    copy_scalars(
        job,
        [&](auto... place) {
            return load<Platform, double>(job.source, place...) +
                   load<Platform, double>(job.addend, place...);
        },
        [&](auto... place_and_value) { store<Platform>(job.destination, place_and_value...); });
}

}  // namespace rondo::cpu
