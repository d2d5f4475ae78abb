#pragma once

#include "cuda/grouped_products/stages.cuh"
#include "cuda/mma.cuh"

namespace rondo::cuda::grouped {

/// Moves a warp's sums of a tile to their target.
template <class Element>
class Epilogue {
public:
    /// `row` is that of the tile which the warp's sums have as their `lane_index()`-th.
    __device__ __forceinline__ Epilogue(const Product& product, const Item& item, int warp, int row)
        : m_target(product.result), m_strip(Fixed::get().strips[warp]), m_first_column(item.column) {
        if (lane_index() < kWarpRows)
            m_strip.rows[lane_index()] =
                TargetRow::of(m_target, item.row + row, item.row + row < product.m, item.share);
    }

    template <int count>
    __device__ __forceinline__ void write(const float (&sums)[count]) const {
        constexpr int kOwn = Strip::kColumns / 2;
        const int columns = min(2 * count, m_target.columns - m_first_column);
#pragma unroll 1
        for (int strip = 0; strip * Strip::kColumns < columns; ++strip) {
            // Registers take no run-time index.
#pragma unroll
            for (int index = 0; index < count; index += 2) {
                if (index / kOwn != strip) continue;
                float& place = m_strip.sums[fragment_line() + index / 2 % 2 * 8]
                                           [index % kOwn / 4 * 8 + 2 * fragment_quarter()];
                reinterpret_cast<float2&>(place) = {sums[index], sums[index + 1]};
            }
            __syncwarp();
            const int column = m_first_column + strip * Strip::kColumns;
            m_target.takes_quads ? write_strip<4>(column) : write_strip<1>(column);
            __syncwarp();
        }
    }

private:
    template <class T, int length>
    struct alignas(length * sizeof(T)) Run {
        T value[length];
    };

    /// A lane has one run of each of several rows.
    template <int length>
    __device__ __forceinline__ void write_strip(int first_column) const {
        constexpr int kRowLanes = Strip::kColumns / length, kRuns = kWarpRows / length;
        const int first_row = lane_index() / kRowLanes, offset = lane_index() % kRowLanes * length;
        const int column = first_column + offset;
        if (column >= m_target.columns) return;
        Run<float, length> runs[kRuns];
#pragma unroll
        for (int index = 0; index < kRuns; ++index)
            runs[index] =
                reinterpret_cast<const Run<float, length>&>(m_strip.sums[first_row + index * length][offset]);
        const TargetRow* const rows = m_strip.rows + first_row;
        if (m_target.addend)
            is_wide(m_target.addend) ? add<float>(runs, rows, column) : add<Element>(runs, rows, column);
        is_wide(m_target.destination) ? put<float>(runs, rows, column) : put<Element>(runs, rows, column);
    }

    __device__ static bool is_wide(const View& view) {
        return sizeof(Element) == 4 || TargetRow::is_wide(view);
    }

    template <class T, int length, int count>
    __device__ __forceinline__ static void add(Run<float, length> (&runs)[count], const TargetRow* rows,
                                               int column) {
        Run<T, length> loaded[count] = {};
#pragma unroll
        for (int index = 0; index < count; ++index) {
            const auto* const row = reinterpret_cast<const T*>(rows[index * length].addend);
            if (row == nullptr) continue;
            __builtin_assume(__isGlobal(row));
            loaded[index] = reinterpret_cast<const Run<T, length>&>(row[column]);
        }
#pragma unroll
        for (int index = 0; index < count * length; ++index)
            runs[index / length].value[index % length] +=
                convert<float>(loaded[index / length].value[index % length]);
    }

    template <class T, int length, int count>
    __device__ __forceinline__ static void put(const Run<float, length> (&runs)[count], const TargetRow* rows,
                                               int column) {
#pragma unroll
        for (int index = 0; index < count; ++index) {
            Run<T, length> rounded;
#pragma unroll
            for (int at = 0; at < length; ++at) rounded.value[at] = convert<T>(runs[index].value[at]);
            auto* const row = reinterpret_cast<T*>(rows[index * length].destination);
            if (row == nullptr) continue;
            __builtin_assume(__isGlobal(row));
            reinterpret_cast<Run<T, length>&>(row[column]) = rounded;
        }
    }

    const Target& m_target;
    Strip& m_strip;
    int m_first_column;
};

}  // namespace rondo::cuda::grouped
