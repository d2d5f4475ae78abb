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

}  // namespace

Context::Context(const CpuOptions& options)
    : kernels(kernels_for(options.instruction_set)), threads(options), cache_bytes(level_2_bytes()) {}

void Context::copy(const Copy& job) const {
    if (!job.destination) return;
    if (suits_vectors(job)) return kernels.copy(job);
    for (int64_t row = 0; row < job.rows; ++row) {
        for (int64_t column = 0; column < job.width; ++column) {
            const auto read = [&](const View& view) {
                return column < job.columns ? load<Platform, double>(view, row, column) : 0;
            };
            store<Platform>(job.destination, row, column, read(job.source) + read(job.addend));
        }
    }
}

}  // namespace rondo::cpu
