// Pointwise work goes a chunk of a row at a time, as floats that stay in the level 1 cache between kernels.
#pragma once

#include "cpu/context.h"

namespace rondo::cpu {

class Chunk {
public:
    static constexpr int64_t kSize = 1024;

    float* data() { return m_values; }

    /// The first elements of a row as dense floats: where they lie if they are that already, or else here.
    const float* read(const Context& context, const View& row, int64_t count) {
        if (is_dense_floats(row)) return &row.at<float>(0, 0, 0);
        const bool repeats = row.column_stride == 0;
        context.copy({view_of(m_values), row, 1, repeats ? 1 : count});
        return repeats ? fill(m_values[0], count) : m_values;
    }

    const float* fill(float value, int64_t count) {
        std::fill_n(m_values, count, value);
        return m_values;
    }

    /// Where to compute values that are bound for this row.
    float* place_for(const View& row) { return is_dense_floats(row) ? &row.at<float>(0, 0, 0) : m_values; }

    static void write(const Context& context, const float* values, const View& row, int64_t count) {
        const View source = view_of(values);
        if (source.data != row.data) context.copy({row, source, 1, count});
    }

    /// Shares out rows of `width` elements, and calls work(row, first column, count) for each chunk.
    static void for_each(Context& context, int64_t rows, int64_t width, double microseconds,
                         const auto& work) {
        const int64_t per_row = ceil_div(width, kSize);
        context.threads.share(rows * per_row, microseconds, [&](Range chunks) {
            for (int64_t index = chunks.begin; index < chunks.end; ++index) {
                const int64_t column = index % per_row * kSize;
                work(index / per_row, column, std::min(kSize, width - column));
            }
        });
    }

private:
    static bool is_dense_floats(const View& row) {
        return row.dtype == DTypeEnum::Float32 && row.column_stride == 1;
    }
    static View view_of(const float* values) {
        return View::dense(const_cast<float*>(values), dtype::Float32(), 0, 0);
    }

    alignas(kLineBytes) float m_values[kSize];
};

}  // namespace rondo::cpu
