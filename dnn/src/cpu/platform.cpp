#include "cpu/platform.h"

namespace rondo::cpu {
namespace {

double stream_time(int64_t floats) {
    return Context::stream_time(static_cast<double>(floats * sizeof(float)));
}

/// Rows of one step, of which those that are not valid, or past their length, get zeros.
void copy_rows(const Context& context, const Transfer& job, int64_t step, Range rows) {
    const auto is_read = [&](int64_t row) {
        return row < job.valid.rows && (job.lengths == nullptr || job.first_step + step < job.lengths[row]);
    };
    for (int64_t first = rows.begin, end = first; first < rows.end; first = end) {
        const bool read = is_read(first);
        while (end < rows.end && is_read(end) == read) ++end;
        context.copy({.destination = job.destination.from(step, first),
                      .source = read ? job.source.from(step, first) : View{},
                      .rows = end - first,
                      .columns = std::min(job.valid.columns, job.extent.columns),
                      .width = job.extent.columns,
                      .addend = read ? job.addend.from(step, first) : View{}});
    }
}

void copy_all(Context& context, const Transfer& job) {
    const int64_t rows = job.extent.rows;
    context.threads.share(job.extent.steps * rows, stream_time(job.extent.elements()), [&](Range lines) {
        for (int64_t step = lines.begin / rows; step * rows < lines.end; ++step) {
            const int64_t origin = step * rows;
            copy_rows(context, job, step,
                      {std::max<int64_t>(lines.begin - origin, 0), std::min(lines.end - origin, rows)});
        }
    });
}

}  // namespace

void Platform::for_each(int64_t /*rows*/, int64_t /*packs*/,
                        const TransferPacks<Platform, float>& batch) const {
    for (int which = 0; which < batch.size; ++which) {
        const Transfer& job = batch.transfers[which];
        if (job.mask.state == nullptr && job.fill == 0) {
            copy_all(*context, job);
        } else {
            const int64_t first = batch.packs_before(which);
            for_each(1, batch.ends[which] - first, [&](int64_t, int64_t pack) { batch(0, first + pack); });
        }
    }
}

void Platform::for_each(int64_t lines, int64_t packs, const FoldPacks<Platform, float>& job) const {
    const RowFold& fold = job.fold;
    // Whole rows are summed in the destination itself.
    if (fold.steps > 1 || fold.destination.dtype != DTypeEnum::Float32)
        return for_each(lines, packs, [&](int64_t line, int64_t pack) { job(line, pack); });
    context->threads.share(
        fold.destination_rows, stream_time(fold.source_rows * fold.columns), [&](Range rows) {
            for (int64_t row = rows.begin; row < rows.end; ++row) {
                const View sums = fold.destination.from(0, row);
                View so_far = fold.accumulate ? sums : View{};
                if (!so_far && row >= fold.source_rows) context->copy({sums, {}, 1, fold.columns});
                for (int64_t from = row; from < fold.source_rows; from += fold.destination_rows) {
                    context->copy({sums, fold.source.from(0, from), 1, fold.columns, fold.columns, so_far});
                    so_far = sums;
                }
            }
        });
}

}  // namespace rondo::cpu
