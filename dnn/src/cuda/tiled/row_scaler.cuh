// Bounded variants take x and h as Float16, each row under one scale.
#pragma once

#include "cuda/mma.cuh"

namespace rondo::cuda::tiled {

/// The values of a row that a lane has at once.
constexpr int kLaneValues = 16;

/// The neighbouring lanes that share a row.
RONDO_INLINE constexpr int lanes_for(int width) {
    int lanes = 1;
    while (lanes < kWarpSize && lanes * kLaneValues < width) lanes *= 2;
    return lanes;
}

/// Converts a row of any alignment, and pads it with zeros. The whole warp calls this, with a width of 0
/// for a row that is all zeros and a padded width of 0 for one that does not exist.
class RowScaler {
public:
    __device__ RowScaler(const float* row, int64_t stride, int width, int lanes)
        : m_row(row),
          m_stride(stride),
          m_width(width),
          m_lanes(lanes),
          m_first(2 * (threadIdx.x & (lanes - 1))) {}

    /// Returns the larger of `floor` and the row's values, whose Scale it used.
    __device__ __forceinline__ float convert(__half* destination, int padded_width, float floor,
                                             bool as_zeros) const {
        const int span = m_lanes * kLaneValues;
        float values[kLaneValues], largest = floor;
        int at = -span;
        do {
            load(values, at += span);
#pragma unroll
            for (const float value : values) largest = fmaxf(largest, fabsf(value));
        } while (at + span < padded_width);
        for (int distance = m_lanes / 2; distance > 0; distance /= 2)
            largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, distance));
        const Scale scale(largest);
        while (true) {
#pragma unroll
            for (int i = 0; i < kLaneValues; i += 2) {
                if (column(at, i) >= padded_width) break;
                *reinterpret_cast<__half2*>(destination + column(at, i)) =
                    as_zeros ? __half2{0, 0}
                             : __floats2half2_rn(values[i] * scale.up, values[i + 1] * scale.up);
            }
            if (at == 0) return largest;
            load(values, at -= span);
        }
    }

private:
    __device__ int column(int at, int index) const {
        return at + m_first + index / 2 * 2 * m_lanes + index % 2;
    }

    __device__ __forceinline__ void load(float (&values)[kLaneValues], int at) const {
#pragma unroll
        for (int i = 0; i < kLaneValues; ++i)
            values[i] = column(at, i) < m_width ? m_row[column(at, i) * m_stride] : 0;
    }

    const float* m_row;
    int64_t m_stride;
    int m_width, m_lanes, m_first;
};

}  // namespace rondo::cuda::tiled
